// The way through a hedge. The call waits here while branches run the layers inside, each on a driver of its
// own. It ends when they all have, so that none outlives what the operation refers to; but a winner does not
// wait for attempts that stand alone. A blocking caller drives its branches itself.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "seawall/engine/async/branch.hpp"
#include "seawall/engine/strategy_layer.hpp"
#include "seawall/policies/hedge/hedge.hpp"

#define SEAWALL_DETAIL_HEDGE_NEEDS_POOL \
  "seawall: to hedge a blocking operation, add a thread_pool after the hedge, or make the call async"

namespace seawall::detail {

/// All that does not depend on the result's type.
class basic_hedge_layer : public layer {
 public:
  struct memory {
    shared<race> contest;
    hedge_rule::cursor progress;
    int attempts;  ///< made before the hedge, and by the branches that have been collected
    bool maybe_applied;
    bool first_is_running = true;
    bool holds_failure = false;  ///< the call's result is that of a branch that was not refused
  };

  step enter(call_machine& call) const final {
    const auto& rule = call.state<hedge_rule>();
    const slot* const pool = pool_inside(call);
    if (pool == nullptr && async_driver::of(call) == nullptr) return refuse_blocking(call);
    earn(call, rule.budget());
    // A submitted call is in its pool already, and nobody waits for it.
    if (!rule.applies_to(call) || (pool != nullptr && !*pool)) return step::inward;
    if (!may_start(call)) return step::outward;

    shared<race> contest;
    const auto prepare = [&] {
      call.scope().own_notes();
      contest = share<race>();
    };
    if (const std::exception_ptr error = exception_from(prepare)) {
      callers_code_threw(call, error);
      return step::outward;
    }
    call.remember(memory{std::move(contest), {}, call.result.attempts, call.result.maybe_applied});
    add_branch(call);
    return resume(call, wake::withdrawn);
  }

  [[nodiscard]] bool forks() const noexcept final { return true; }

  bool withdraw(call_machine& call) const noexcept final {
    if (!call.cancelled()) return call.remembered<memory>().contest->stop_waiting();
    call_off_branches(call);
    return false;  // one of them will end
  }

  step resume(call_machine& call, wake /*how*/) const final {
    auto& hedged = call.remembered<memory>();
    race& contest = *hedged.contest;
    const async_driver* const driver = async_driver::of(call);
    for (;;) {
      if (driver == nullptr) drive_branches(call);
      if (const race::runner ended = contest.collect(); ended.driver) {
        absorb(call, ended);
      } else if (call.state<hedge_rule>().wants_another(hedged.progress, call)) {
        add_branch(call);
      } else if (contest.running() == 0 ||
                 (hedged.progress.decided && driver != nullptr && driver->attempts_stand_alone())) {
        return finish(call);
      } else {
        const pause next = driver == nullptr ? next_pause(call) : pause{hedged.progress.next_at};
        if (contest.await(call.new_place(next.reason))) return call.wait_until(next.limit);
      }
    }
  }

 protected:
  ~basic_hedge_layer() = default;

 private:
  struct pause {
    time_point limit;
    waiting_for reason = waiting_for::work;
  };

  [[nodiscard]] virtual std::shared_ptr<async_driver> pooled_branch(const fork_point& from) const = 0;
  virtual void take(call_machine& call, call_machine& inner) const noexcept = 0;

  static const slot* pool_inside(const call_machine& call) noexcept {
    const machine_parts& parts = call.parts();
    for (std::size_t index = call.depth() + 1; index < parts.plan.count; ++index) {
      if (parts.plan.layers[index]->hands_off()) return &parts.shared.slots[index];
    }
    return nullptr;
  }

  SEAWALL_COLD static step refuse_blocking(call_machine& call) {
    callers_code_threw(call,
                       exception_from([] { raise(std::invalid_argument(SEAWALL_DETAIL_HEDGE_NEEDS_POOL)); }));
    return step::outward;
  }

  static bool waits_in_hedge(const call_machine& inner) noexcept {
    return inner.is_waiting() && inner.parts().plan.layers[inner.depth()]->forks();
  }

  // These two are for a blocking call, whose thread also drives the branches of the hedges inside.

  void drive_branches(const call_machine& call) const {
    race& contest = *call.remembered<memory>().contest;
    contest.clear_news();
    contest.for_each_running([&](const race::runner& one) {
      if (contest.has_one_to_collect()) return;  // if that has won, the others must start nothing more
      if (waits_in_hedge(one.driver->machine())) drive_branches(one.driver->machine());
      one.driver->run(0);
    });
  }

  /// A manual clock may jump if no branch has work in progress. One that waits for another call does not hold
  /// it back if some branch waits for the time: that branch may be the call.
  [[nodiscard]] pause next_pause(const call_machine& call) const noexcept {
    const auto& hedged = call.remembered<memory>();
    time_point limit = hedged.progress.next_at;
    std::optional<waiting_for> reason;
    hedged.contest->for_each_running([&](const race::runner& one) {
      const call_machine& inner = one.driver->machine();
      if (!inner.is_waiting()) return;  // it has ended
      const pause own =
          waits_in_hedge(inner) ? next_pause(inner) : pause{one.driver->wakes_at(), one.driver->awaits()};
      limit = smaller(limit, own.limit);
      if (!reason || reason == waiting_for::another_call || own.reason == waiting_for::work)
        reason = own.reason;
    });
    return {limit, reason.value_or(waiting_for::time)};
  }

  void add_branch(call_machine& call) const {
    auto& hedged = call.remembered<memory>();
    call.drop_value();  // it may hold a connection
    call.result.begin_again();
    hedged.holds_failure = false;
    call.result.attempts = hedged.attempts + hedged.contest->running();
    call.result.maybe_applied = hedged.maybe_applied;

    std::shared_ptr<async_driver> made;
    const std::exception_ptr error = exception_from([&] {
      const fork_point from{call, hedged.contest};
      made = pool_inside(call) != nullptr ? pooled_branch(from) : async_driver::of(call)->fork(from);
    });
    if (error) {
      callers_code_threw(call, error);
      hedged.progress.decided = true;
      return call_off_branches(call);
    }
    call.state<hedge_rule>().started(hedged.progress, call);
    hedged.contest->enter(made);
    call.is_repeating = true;
    call.scope().attempt.store(call.result.attempts + 1,
                               relaxed);  // for a hedge outside, if this branch loses
    made->launch();
  }

  void absorb(call_machine& call, const race::runner& ended) const {
    auto& hedged = call.remembered<memory>();
    call_machine& inner = ended.driver->machine();
    hedged.attempts += inner.result.attempts - ended.attempts_before;
    hedged.maybe_applied = hedged.maybe_applied || inner.result.maybe_applied;
    const bool measures = std::exchange(hedged.first_is_running, hedged.first_is_running && !ended.is_first);
    // A refusal says less than the failure at hand, which may even be its cause.
    const bool is_refused = inner.result.has(fact::local) && inner.result.attempts == ended.attempts_before;
    if (hedged.progress.decided || (is_refused && hedged.holds_failure && inner.result.has(fact::may_pass)))
      return race::discard(*ended.driver);

    hedged.holds_failure = !is_refused;
    if (inner.result.is_rejection() && !inner.result.exception)
      inner.result.exception = call.result.exception;
    call.drop_value();
    take(call, inner);
    call.result.attempts = hedged.attempts + hedged.contest->running();  // for events
    if (call.result.ok() && measures) call.state<hedge_rule>().measure(hedged.progress, call);
    call.state<hedge_rule>().ended(hedged.progress, call, ended.is_first);
    if (hedged.progress.decided) call_off_branches(call);
  }

  static void call_off_branches(call_machine& call) noexcept {
    const async_driver* const driver = async_driver::of(call);
    const bool for_good = driver != nullptr && driver->is_abandoned();
    call.remembered<memory>().contest->for_each_running(
        [&](const race::runner& one) { one.driver->call_off(for_good); });
  }

  static step finish(call_machine& call) {
    auto& hedged = call.remembered<memory>();
    call_record& result = call.result;
    result.attempts = hedged.attempts;
    hedged.contest->for_each_running([&](const race::runner& loser) { result.attempts += loser.attempts(); });
    result.maybe_applied = hedged.maybe_applied || result.attempts != hedged.attempts;
    call.scope().attempt.store(result.attempts, relaxed);
    if (!result.ok()) call.state<hedge_rule>().failed(hedged.progress, call);
    hedged.contest->close();
    std::destroy_at(&hedged);

    if (!result.ok() && call.cancelled()) call.cancel();
    if (result.code == errc::timed_out && call.out_of_time()) call.report_expiry();
    return step::outward;
  }
};

template <class R>
class hedge_layer final : public basic_hedge_layer {
  [[nodiscard]] std::shared_ptr<async_driver> pooled_branch(const fork_point& from) const override {
    return make_branch<pooled_form<R>>(from);
  }

  void take(call_machine& call, call_machine& inner) const noexcept override { take_result<R>(call, inner); }
};

template <class R>
struct layer_for<hedge_rule, R> : std::type_identity<hedge_layer<R>> {};

}  // namespace seawall::detail
