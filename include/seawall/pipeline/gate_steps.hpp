// The rules for passing any gate, built in or a user's, for every driver.
#pragma once

#include <exception>
#include <optional>
#include <utility>

#include "seawall/core/context.hpp"
#include "seawall/core/gate.hpp"
#include "seawall/pipeline/call_steps.hpp"

namespace seawall::detail {

/// If the gate throws, that becomes the call's result, and the rejection returned has no code.
template <gate G>
SEAWALL_INLINE admission<permit_of<G>> ask_gate(G& policy, const context& ctx) {
  if constexpr (noexcept(policy.acquire(ctx))) {
    return policy.acquire(ctx);
  } else {
    return try_or([&] { return policy.acquire(ctx); },
                  [&](const std::exception_ptr& error) -> admission<permit_of<G>> {
                    callers_code_threw(frame_of(ctx), error);
                    return rejection{errc{}};
                  });
  }
}

SEAWALL_INLINE void turn_away(frame& call, rejection why) {
  if (why.code != errc{}) call.refuse(why);
}

template <gate G>
SEAWALL_INLINE void complete_permit(G& policy, permit_of<G>& permit, verdict result, const context& ctx) {
  if constexpr (noexcept(policy.complete(std::move(permit), result, ctx))) {
    policy.complete(std::move(permit), result, ctx);
  } else {
    ignoring_exceptions([&] { policy.complete(std::move(permit), result, ctx); });
  }
}

/// What a gate is told about the result inside it.
SEAWALL_INLINE verdict charge_for(const frame& call, bool ok) noexcept {
  return ok ? verdict::success() : call.result.charge();
}

/// When the wait of a call that joins a queue now must end.
inline time_point queue_limit(const frame& call, duration max_wait) noexcept {
  return smaller(after(call.env.time.now(), max_wait), call.bound.deadline);
}

/// A wait in a queue is over. Returns whether the call goes on, holding a permit.
template <queueing_gate G>
bool leave_queue(G& policy, const context& ctx, rejection why, bool granted, bool in_time) {
  frame& call = frame_of(ctx);
  if (call.may_go_on()) {
    if (granted && in_time) return true;
    if (granted) policy.complete({}, verdict::ignored(), ctx);
    call.refuse(why);
  } else if (granted) {
    policy.complete({}, verdict::ignored(), ctx);
  }
  return false;
}

}  // namespace seawall::detail
