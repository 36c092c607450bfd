// A scenario's plans as the library's options.
#pragma once

#include <optional>
#include <vector>

#include "seawall/seawall.hpp"
#include "simulation/real/values.hpp"

namespace simulation::real {

inline seawall::backoff backoff_for(const retry_plan& plan) {
  switch (plan.backoff) {
    case backoff_kind::constant: return seawall::constant(plan.base);
    case backoff_kind::linear: return seawall::linear(plan.base, plan.cap);
    case backoff_kind::exponential: return seawall::exponential(plan.base, plan.cap);
    case backoff_kind::full: return seawall::full_jitter(plan.base, plan.cap);
    case backoff_kind::equal: return seawall::equal_jitter(plan.base, plan.cap);
    case backoff_kind::decorrelated: return seawall::decorrelated_jitter(plan.base, plan.cap);
    case backoff_kind::quarter: return seawall::proportional_jitter(plan.base, plan.cap, 0.25);
    case backoff_kind::normal: return seawall::normal_jitter(plan.base, plan.cap);
    case backoff_kind::users: break;
  }
  return [&plan](int retry) {
    if (retry == plan.throws_at) raise(backoff_error);
    return plan.users_backoff(retry);
  };
}

inline seawall::retry_options options_for(const retry_plan& plan,
                                          const std::vector<seawall::retry_budget>& budgets) {
  return {.max_attempts = plan.max_attempts,
          .backoff = backoff_for(plan),
          .max_retry_after = plan.max_retry_after,
          .max_elapsed = plan.max_elapsed,
          .retry_rejections = plan.retry_rejections,
          .retry_nested = plan.retry_nested,
          .budget = plan.budget ? std::optional(budgets[*plan.budget]) : std::nullopt};
}

inline seawall::retry_budget_options options_for(const budget_plan& plan) {
  return {.ratio = plan.percent / 100.0,
          .recent_calls = plan.recent_calls,
          .min_per_second = plan.min_per_second};
}

inline seawall::rate_limit_options options_for(const limiter_plan& plan) {
  return {.permits = static_cast<double>(plan.permits),
          .per = plan.per,
          .burst = plan.burst,
          .max_wait = plan.max_wait};
}

inline seawall::timeout_options options_for(const timeout_plan& plan) {
  return {.limit = plan.limit, .keep_late_value = plan.keep_late_value};
}

inline seawall::bulkhead_options options_for(const bulkhead_plan& plan) {
  return {.max_concurrent = plan.max_concurrent, .max_queued = plan.max_queued, .max_wait = plan.max_wait};
}

inline seawall::circuit_breaker_options options_for(const breaker_plan& plan) {
  seawall::circuit_breaker_options options{.trip = seawall::consecutive_failures{plan.count},
                                           .open_for = plan.open_for,
                                           .half_open_probes = plan.probes,
                                           .successes_to_close = plan.successes_to_close,
                                           .probe_timeout = plan.probe_timeout,
                                           .observe_only = plan.observe_only};
  seawall::failure_rate rate{.threshold = plan.failure_percent / 100.0,
                             .window = seawall::last_calls{plan.count},
                             .min_calls = plan.min_calls};
  if (plan.trip == trip_kind::time_window) rate.window = plan.span;
  if (plan.trip != trip_kind::consecutive) options.trip = rate;
  if (plan.slower_than) options.slow = seawall::slow_calls{*plan.slower_than, plan.slow_percent / 100.0};
  if (plan.growth) options.growth = seawall::open_time_growth{*plan.growth, plan.growth_cap};
  return options;
}

}  // namespace simulation::real
