// Handing the inside of a call to a thread pool, and walking away from it.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "seawall/detail/atomic.hpp"
#include "seawall/engine/call_machine.hpp"
#include "seawall/policies/thread_pool/job.hpp"
#include "seawall/policies/thread_pool/thread_pool.hpp"

namespace seawall::detail {

/// The inner part is out of time, or its caller cancelled. `ran` is whether it may have made an attempt.
SEAWALL_COLD void end_unfinished(frame& call, bool ran) {
  const verdict failed =
      ran && call.result.judgement().maybe_applied() ? verdict::transient() : verdict::not_sent();
  call.result.judge(ran ? failed : stopped_here(failed));
  if (call.scope().attempt_began() == untimed) {
    call.result.amend(excused(call.result.judgement()));  // it waited inside the pool
  } else if (!call.cancelled()) {
    excuse_if_cut_short(call);
  }
  call.time_out();
}

/// The caller stops waiting for an inner part that has not ended.
SEAWALL_COLD void walk_away(frame& call, work_queue& queue, pool_task& task, const frame& inner) {
  const bool ran = !queue.withdraw(task);
  call.result.attempts = inner.attempt();
  call.result.maybe_applied = call.result.maybe_applied || ran;
  take_timing(call, inner);
  end_unfinished(call, ran);
}

template <class R>
class pool_layer final : public layer {
  struct job final : pool_job<R> {
    using pool_job<R>::pool_job;

    void finish() noexcept override {
      if (waiter* const waiting = caller.exchange(nullptr)) waiting->granted();
    }

    atomic<waiter*> caller{nullptr};
  };

 public:
  using memory = std::shared_ptr<job>;

  [[nodiscard]] bool hands_off() const noexcept override { return true; }

  step enter(call_machine& call) const override {
    if (!call.has_state()) return step::inward;
    if (!may_start(call)) return step::outward;
    memory inner;
    if (const std::exception_ptr error = exception_from([&] { inner = make_job(call); })) {
      callers_code_threw(call, error);
      return step::outward;
    }
    branch_off(call, inner->call());
    inner->caller.store(&call.new_place(waiting_for::work));
    if (const std::optional<errc> refusal = call.state<pool_rule>().queue().push(inner)) {
      call.refuse({*refusal});
      return step::outward;
    }
    call.remember(std::move(inner));
    return call.wait_until(call.deadline());
  }

  bool withdraw(call_machine& call) const noexcept override {
    return call.remembered<memory>()->caller.exchange(nullptr) != nullptr;
  }

  step resume(call_machine& call, wake how) const override {
    const memory inner = std::exchange(call.remembered<memory>(), nullptr);
    if (how == wake::withdrawn) {
      walk_away(call, call.state<pool_rule>().queue(), *inner, inner->call());
    } else {
      take_over(call, *inner);
    }
    return step::outward;
  }

 private:
  static memory make_job(call_machine& call) {
    call.scope().own_notes();
    machine_parts inside = call.parts();
    inside.floor = call.depth() + 1;
    const auto& operation = *static_cast<const operation_ref<R>*>(inside.operation);
    return std::make_shared<job>(call.scope(), inside, call.depth(), operation.owned_copy());
  }

  // If the inner part ended late, the caller fares as if it had walked away, so the result does not depend on
  // which of the two threads was quicker.
  static void take_over(call_machine& call, job& inner) {
    const bool ran = inner.call().result.attempts != call.result.attempts;
    take_result<R>(call, inner.call());
    if (inner.ended_late()) end_unfinished(call, ran);
  }
};

template <class R>
struct layer_for<pool_rule, R> : std::type_identity<pool_layer<R>> {};

}  // namespace seawall::detail
