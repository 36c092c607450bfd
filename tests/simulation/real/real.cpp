// Plays a scenario on the library.
#include <cstddef>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "simulation/real/stacks.hpp"

namespace simulation::real {
namespace {

class player {
 public:
  player(const scenario& plan, driver how) : world_(plan), driver_(how) {
    for (const stack_plan& each : plan.stacks) {
      stacks_.push_back(build_stack(world_, each, settings_for(each, stacks_.size())));
    }
  }

  trace play() && {
#ifdef __cpp_exceptions
    try {
      take_steps();
    } catch (...) {
      world_.require(false, "no exception leaves try_call");
    }
#else
    take_steps();
#endif
    return std::move(world_.seen);
  }

 private:
  struct open_call {
    const call_plan& plan;
    std::stop_source stop;
  };

  void take_steps() {
    for (const step& next : world_.plan.steps) {
      for (const meddling& what : next.meddlings) world_.meddle(what);
      world_.clock->advance(next.pause);
      static_cast<void>(call(next.call, nullptr));
      world_.require_no_timer_left();
      world_.require_no_reply_kept();
      world_.inspect();
    }
    world_.finish_agenda();
    world_.require_no_permit_left();
    world_.inspect();
  }

  seawall::pipeline_builder<> settings_for(const stack_plan& plan, std::size_t index) {
    auto settings =
        seawall::pipeline_builder(std::to_string(index)).clock(world_.clock).seed(world_.plan.seed);
    if (plan.classifies_exceptions) {
      settings = settings.classify_exception(
          [](const std::exception_ptr& error) { return classify(ending_in(error)); });
    }
    if (!plan.listened_to) return settings;
    if (plan.listener_throws)
      settings = settings.on_event([](const seawall::event&) { raise(listener_error); });
    return settings.on_event([this, index](const seawall::event& told) { hear(index, told); });
  }

  void hear(std::size_t index, const seawall::event& told) {
    world_.note(as_seen(index, told));
    world_.require(told.pipeline == std::to_string(index), "an event names its pipeline");
    if (told.kind == event_kind::retry_scheduled) world_.require_no_reply_kept();
    if (innermost_->plan.cancel_on == told.kind) innermost_->stop.request_stop();
  }

  seawall::call_options options_for(open_call& made, seawall::context* outer) {
    const call_plan& plan = made.plan;
    seawall::call_options options{.parent = plan.names_parent ? outer : nullptr,
                                  .idempotent = plan.idempotent,
                                  .idempotency_key = plan.has_key ? "key" : ""};
    if (plan.deadline_after) options.deadline = world_.clock->now() + *plan.deadline_after;
    if (plan.cancel_after || plan.cancel_on) options.stop = made.stop.get_token();
    if (plan.cancel_after == duration::zero()) {
      made.stop.request_stop();
    } else if (plan.cancel_after) {
      world_.schedule(world_.now() + *plan.cancel_after,
                      [stop = made.stop]() mutable { stop.request_stop(); });
    }
    return options;
  }

  outcome call(std::size_t index, seawall::context* outer) {
    world_.note(call_began{index});
    open_call self{world_.plan.calls[index], {}};
    open_call* const enclosing = std::exchange(innermost_, &self);
    const seawall::call_options options = options_for(self, outer);
    operation work(world_, self.plan,
                   [this](std::size_t nested, seawall::context& parent) { return call(nested, &parent); });
    outcome made = stacks_[self.plan.stack](driver_, work, self.plan.has_options ? &options : nullptr);
    innermost_ = enclosing;
    world_.note(call_ended{as_seen(made)});
    world_.require(made.ok() == made.verdict().is_success(), "ok() agrees with the verdict");
    return made;
  }

  world world_;
  driver driver_;
  std::vector<stack> stacks_;
  open_call* innermost_ = nullptr;
};

}  // namespace
}  // namespace simulation::real

simulation::trace simulation::play(const scenario& plan, driver how) {
  return real::player(plan, how).play();
}
