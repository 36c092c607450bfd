// Runs a call through its layers on the caller's thread. Each overload of `run` is one kind of layer: it
// asks that layer's rule what to do, runs the layers inside, and returns whether the result is ok.
//
// The value is made once, in the caller's outcome, and only that bool travels back out. The healthy path
// inlines whole; every other path is a call to a function that does not depend on the operation's type.
#pragma once

#include <exception>
#include <utility>

#include "seawall/pipeline/blocking_wait.hpp"
#include "seawall/pipeline/call_steps.hpp"
#include "seawall/pipeline/gate_steps.hpp"
#include "seawall/pipeline/layers.hpp"
#include "seawall/pipeline/operation.hpp"
#include "seawall/policies/retry.hpp"
#include "seawall/policies/timeout.hpp"

namespace seawall::detail {

/// Defined in pool_call.hpp, which needs this driver for the layers inside the pool.
template <class Inside, class R, class F, class Classifier>
bool run_in_pool(const slot* pool, context& ctx, outcome<R>& result, F& callable,
                 classifier_ref<Classifier> classify);

/// Completes a permit however the inside is left: memory can run out, and a POSIX thread be cancelled.
template <gate G>
class permit_guard : pinned {
 public:
  SEAWALL_INLINE permit_guard(G& policy, permit_of<G>& permit, const context& ctx) noexcept
      : policy_(policy), permit_(permit), ctx_(ctx) {}

  SEAWALL_INLINE ~permit_guard() {
    if (owed_) complete_permit(policy_, permit_, verdict::ignored(), ctx_);
  }

  SEAWALL_INLINE bool complete(bool ok) {
    owed_ = false;
    complete_permit(policy_, permit_, charge_for(frame_of(ctx_), ok), ctx_);
    return ok;
  }

 private:
  G& policy_;
  permit_of<G>& permit_;
  const context& ctx_;
  bool owed_ = true;
};

template <class R, class F, class Classifier>
struct blocking_driver {
  context& ctx;
  outcome<R>& result;
  F& callable;
  classifier_ref<Classifier> classify;

  SEAWALL_INLINE bool run(layers<> /*none*/, const slot* /*end*/) const {
    frame& call = frame_of(ctx);
    if (!begin_attempt(call)) return false;
    typed_record<R>& record = outcome_access::record(result);
    const auto attempt = [&]() -> R { return invoke_operation(callable, ctx); };
    if (const std::exception_ptr error = exception_from([&] { record.store(attempt); })) [[unlikely]] {
      return attempt_threw(call, error);
    }
    return attempt_returned(call, record, classify);
  }

  template <gate G, class... Inside>
  SEAWALL_INLINE bool run(layers<G, Inside...> /*these*/, const slot* here) const {
    if (!may_start(frame_of(ctx))) return false;
    G& policy = state_in<G>(here);
    admission<permit_of<G>> answer = ask_gate(policy, ctx);
    if (!answer) [[unlikely]] {
      if constexpr (queueing_gate<G>) {
        if (!wait_at_gate(policy, ctx, answer.rejection())) return false;
        answer = permit_of<G>{};
      } else {
        turn_away(frame_of(ctx), answer.rejection());
        return false;
      }
    }
    permit_guard<G> permit(policy, answer.permit(), ctx);
    return permit.complete(run(layers<Inside...>{}, here + 1));
  }

  template <class... Inside>
  SEAWALL_INLINE bool run(layers<retry_rule, Inside...> /*these*/, const slot* here) const {
    const auto& rule = state_in<retry_rule>(here);
    retry_rule::cursor progress = rule.begin(frame_of(ctx));
    while (!run(layers<Inside...>{}, here + 1)) {
      if (!back_off(rule, progress, frame_of(ctx))) return false;
    }
    return true;
  }

  template <class... Inside>
  SEAWALL_INLINE bool run(layers<timeout_rule, Inside...> /*these*/, const slot* here) const {
    const auto& rule = state_in<timeout_rule>(here);
    const timeout_rule::scope entered = rule.enter(frame_of(ctx));
    const bool ok = run(layers<Inside...>{}, here + 1);
    return rule.leave(entered, frame_of(ctx), ok);
  }

  template <class Substitute, class... Inside>
  SEAWALL_INLINE bool run(layers<fallback_rule<Substitute>, Inside...> /*these*/, const slot* here) const {
    return run(layers<Inside...>{}, here + 1) ||
           apply_fallback(state_in<fallback_rule<Substitute>>(here), frame_of(ctx), result, classify);
  }

  template <class... Inside>
  SEAWALL_INLINE bool run(layers<pool_rule, Inside...> /*these*/, const slot* here) const {
    return run_in_pool<layers<Inside...>>(here, ctx, result, callable, classify);
  }

  template <passive_layer Passive, class... Inside>
  SEAWALL_INLINE bool run(layers<Passive, Inside...> /*these*/, const slot* here) const {
    return run(layers<Inside...>{}, here + 1);
  }
};

}  // namespace seawall::detail
