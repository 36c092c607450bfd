// How a blocking caller waits: on the pipeline's clock, and no longer than until it is cancelled.
#pragma once

#include <optional>
#include <stop_token>

#include "seawall/core/context.hpp"
#include "seawall/core/gate.hpp"
#include "seawall/core/parker.hpp"
#include "seawall/core/stop_link.hpp"
#include "seawall/pipeline/gate_steps.hpp"
#include "seawall/policies/retry.hpp"

namespace seawall::detail {

SEAWALL_COLD void block(const frame& call, parker& sleeper, time_point limit, waiting_for reason) {
  if (!call.cancellable()) return call.env.time.wait(sleeper, limit, reason);
  const stop_link cancellation(call, never);
  const std::stop_callback wake(cancellation.token(), [&] { sleeper.interrupt(); });
  call.env.time.wait(sleeper, limit, reason);
}

/// Returns whether to run the inside again.
SEAWALL_COLD bool back_off(const retry_rule& rule, retry_rule::cursor& progress, frame& call) {
  const std::optional<time_point> start = rule.plan(progress, call);
  if (!start) return false;
  if (!call.env.time.has_reached(*start)) {
    parker sleeper;
    block(call, sleeper, *start, waiting_for::time);
  }
  return retry_rule::resume(call);
}

/// A thread's place in a gate's queue. If the wait is left by an exception, so is the queue.
template <queueing_gate G>
class blocked_waiter final : public waiter {
 public:
  blocked_waiter(G& policy, const context& ctx) noexcept : policy_(policy), ctx_(ctx) {}
  blocked_waiter(const blocked_waiter&) = delete;
  blocked_waiter& operator=(const blocked_waiter&) = delete;

  ~blocked_waiter() {
    if (waiting_ && stop_waiting()) policy_.complete({}, verdict::ignored(), ctx_);
  }

  /// Returns whether the call goes on, holding a permit.
  bool wait(rejection why) {
    frame& call = frame_of(ctx_);
    const time_point limit = queue_limit(call, policy_.max_wait());
    const queueing entry = policy_.enqueue(*this);
    if (entry != queueing::queued) return leave_queue(policy_, ctx_, why, entry == queueing::admitted, true);

    waiting_ = true;
    call.notify(event_kind::queued);
    block(call, sleeper_, limit, waiting_for::time);
    const bool granted = stop_waiting();
    return leave_queue(policy_, ctx_, why, granted, !sleeper_.interrupted());
  }

 private:
  void granted() noexcept override { sleeper_.complete(); }

  bool stop_waiting() {
    waiting_ = false;
    if (policy_.withdraw(*this)) return false;
    sleeper_.park_until_completed();
    return true;
  }

  G& policy_;
  const context& ctx_;
  parker sleeper_;
  bool waiting_ = false;
};

template <queueing_gate G>
SEAWALL_NOINLINE bool wait_at_gate(G& policy, const context& ctx, rejection why) {
  if (policy.max_wait() > duration::zero()) return blocked_waiter<G>(policy, ctx).wait(why);
  frame_of(ctx).refuse(why);
  return false;
}

}  // namespace seawall::detail
