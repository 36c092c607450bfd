// The rules for the wait before a retry: how long it may be, and when it is not worth starting.
#pragma once

#include <algorithm>
#include <chrono>

#include "simulation/model/breaker.hpp"
#include "simulation/trace.hpp"

namespace simulation::model {

struct range {
  duration low;
  duration high;
};

/// `previous` is no less than the backoff before.
inline range backoff_range(const retry_plan& plan, int retry, duration previous) {
  const auto exactly = [](duration length) { return range{length, length}; };
  const duration doubled = std::min(plan.cap, plan.base * (1 << (retry - 1)));
  switch (plan.backoff) {
    case backoff_kind::constant: return exactly(plan.base);
    case backoff_kind::linear: return exactly(std::min(plan.cap, plan.base * retry));
    case backoff_kind::exponential: return exactly(doubled);
    case backoff_kind::users: return exactly(std::max(plan.users_backoff(retry), duration::zero()));
    case backoff_kind::full: return {duration::zero(), doubled};
    case backoff_kind::equal: return {doubled / 2, doubled};
    case backoff_kind::decorrelated:
      return {plan.base, std::min(plan.cap, 3 * std::max(previous, plan.base))};
    case backoff_kind::quarter: return {doubled * 3 / 4, std::min(plan.cap, doubled * 5 / 4)};
    case backoff_kind::normal: break;
  }
  return {plan.base, plan.cap};
}

/// A retry that wants to wait, at `now`.
struct next_wait {
  const retry_plan& plan;
  duration now;
  duration first_began;
  duration deadline;
  duration hint;

  [[nodiscard]] duration length(duration backoff) const { return std::max(backoff, hint); }

  [[nodiscard]] stop_reason objection(duration backoff) const {
    const duration end = later(now, length(backoff));
    if (plan.max_retry_after && length(backoff) > *plan.max_retry_after) return stop_reason::max_retry_after;
    if (!plan.max_retry_after && hint > std::chrono::seconds(60)) return stop_reason::max_retry_after;
    if (end > later(first_began, plan.max_elapsed)) return stop_reason::max_elapsed;
    return end >= deadline ? stop_reason::deadline : stop_reason::none;
  }

  /// Any backoff in `allowed` is right. This is one that explains what the library did, if one does.
  [[nodiscard]] duration backoff_within(range allowed, const event_heard* actual) const {
    if (actual == nullptr) return allowed.low;
    if (actual->kind == event_kind::retry_scheduled)
      return std::clamp(actual->length, allowed.low, allowed.high);
    const duration elapsed_left = later(first_began, plan.max_elapsed) - now;
    const duration longest = plan.max_retry_after.value_or(forever);
    for (const duration guess : {forever, longest, std::min(longest, elapsed_left)}) {
      const duration backoff = std::clamp(guess, allowed.low, allowed.high);
      if (objection(backoff) == actual->result.why_stopped) return backoff;
    }
    return allowed.low;
  }
};

}  // namespace simulation::model
