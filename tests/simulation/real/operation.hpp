// The one operation type. An attempt is `begin`, a wait that the driver arranges, and `end`.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <utility>

#include "simulation/real/world.hpp"

namespace simulation::real {

class operation {
 public:
  /// The attempt is to end at `until`, or as soon as `stop` fires.
  struct wait {
    duration until;
    std::stop_token stop;
  };

  using nested_caller = std::function<outcome(std::size_t call, seawall::context& parent)>;

  operation(world& all, const call_plan& plan, nested_caller make_nested)
      : world_(all), plan_(plan), make_nested_(std::move(make_nested)) {}

  wait begin(seawall::context& ctx) {
    script_ = &line_of(plan_.attempts, started_++);
    const duration deadline = ctx.deadline().time_since_epoch();
    world_.note(attempt_began{ctx.attempt(), deadline, ctx.idempotent(), !ctx.idempotency_key().empty()});
    world_.require(deadline == forever || ctx.remaining() == deadline - world_.now(),
                   "remaining() is the time to the deadline");
    world_.require_no_reply_kept();
    if (script_->inspects) world_.inspect();

    const std::stop_token stop = script_->obeys_stop_token ? ctx.stop_token() : std::stop_token();
    stopped_at_ = forever;
    on_stop_.emplace(stop, [this] { stopped_at_ = world_.now(); });
    if (script_->nested_call) inner_.emplace(make_nested_(*script_->nested_call, ctx));
    return {world_.now() + script_->takes, stop};
  }

  /// Returns or throws.
  reply end(seawall::context& ctx) {
    on_stop_.reset();
    world_.note(attempt_ended{stopped_at_});
    std::optional<outcome> inner = std::exchange(inner_, std::nullopt);
    if (script_->reports) ctx.report(*script_->reports);
    if (script_->use == nested_use::report_verdict)
      ctx.report(seawall::result_traits<outcome>::classify(*inner));
    if (script_->use == nested_use::take_value) return std::move(*inner).value();
    return world_.act_out(script_->end);
  }

 private:
  world& world_;
  const call_plan& plan_;
  nested_caller make_nested_;
  int started_ = 0;
  const attempt_plan* script_ = nullptr;
  duration stopped_at_ = forever;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
  std::optional<outcome> inner_;
};

}  // namespace simulation::real
