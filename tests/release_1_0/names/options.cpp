// <seawall/seawall.hpp>: the options and snapshots of the policies.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <variant>

#include "checks.hpp"

namespace release_1_0 {

FIELDS(retry_options, FIELD(max_attempts, 3, int), FIELD(backoff, full_jitter(100ms, 10s), backoff),
       FIELD(max_retry_after, unset, std::optional<any_duration>),
       FIELD(max_elapsed, duration::max(), any_duration), FIELD(retry_rejections, false, bool),
       FIELD(retry_nested, false, bool), FIELD(budget, unset, std::optional<retry_budget>))

FIELDS(retry_budget_options, FIELD(ratio, 0.1, double), FIELD(recent_calls, 1000, int),
       FIELD(min_per_second, 5, int))

FIELDS(retry_budget_snapshot, FIELD(available, 0, std::int64_t))

FIELDS(hedge_options, FIELD(max_attempts, 2, int), FIELD(delay, 100ms, any_duration),
       FIELD(percentile, unset, std::optional<double>), FIELD(budget, unset, std::optional<retry_budget>))

FIELDS(hedge_snapshot, FIELD(delay, 0s, duration))

FIELDS(timeout_options, FIELD(limit, 0s, any_duration), FIELD(keep_late_value, false, bool))

FIELDS(adaptive_timeout_options, FIELD(percentile, 0.999, double), FIELD(margin, 2, double),
       FIELD(min_limit, 10ms, any_duration), FIELD(max_limit, 10s, any_duration),
       FIELD(keep_late_value, false, bool))

FIELDS(adaptive_timeout_snapshot, FIELD(limit, 0s, duration), FIELD(latency, unset, std::optional<duration>))

FIELDS(thread_pool_options, FIELD(threads, 4, int), FIELD(max_queued, 0, int))

FIELDS(thread_pool_snapshot, FIELD(in_use, 0, int), FIELD(queued, 0, int), FIELD(threads, 0, int),
       FIELD(max_queued, 0, int))

FIELDS(rate_limit_options, FIELD(permits, 0, double), FIELD(per, 1s, any_duration), FIELD(burst, 1, int),
       FIELD(max_wait, 0s, any_duration))

FIELDS(rate_limiter_snapshot, FIELD(available, 0, int), FIELD(retry_after, 0s, duration))

FIELDS(consecutive_failures, FIELD(count, 5, int))

FIELDS(last_calls, FIELD(count, 100, int))

FIELDS(failure_rate, FIELD(threshold, 0.5, double),
       FIELD(window, nested, std::variant<last_calls, any_duration>),
       FIELD(min_calls, unset, std::optional<int>))

FIELDS(slow_calls, FIELD(slower_than, 0s, any_duration), FIELD(threshold, 0.5, double))

FIELDS(open_time_growth, FIELD(factor, 2, double), FIELD(cap, 5min, any_duration))

FIELDS(circuit_breaker_options, FIELD(trip, nested, std::variant<failure_rate, consecutive_failures>),
       FIELD(open_for, 5s, any_duration), FIELD(half_open_probes, 1, int), FIELD(successes_to_close, 1, int),
       FIELD(probe_timeout, 60s, any_duration), FIELD(slow, unset, std::optional<slow_calls>),
       FIELD(growth, unset, std::optional<open_time_growth>), FIELD(observe_only, false, bool),
       FIELD(on_transition, unset, decltype(aggregate::on_transition)))

FIELDS(circuit_breaker_snapshot, FIELD(state, circuit_state::closed, circuit_state),
       FIELD(forced, false, bool), FIELD(calls, 0, std::int64_t), FIELD(failures, 0, std::int64_t),
       FIELD(slow_calls, 0, std::int64_t), FIELD(probes, 0, int), FIELD(retry_after, 0s, duration),
       FIELD(unhealthy, false, bool))

FIELDS(failover_options, FIELD(endpoints, 2, int), FIELD(circuit_breaker, nested, circuit_breaker_options),
       FIELD(round_robin, false, bool))

FIELDS(failover_snapshot, FIELD(endpoints, 0, int), FIELD(open, 0, int))

FIELDS(adaptive_limit_options, FIELD(initial_limit, 20, int), FIELD(min_limit, 2, int),
       FIELD(max_limit, 1000, int), FIELD(tolerance, 1.5, double), FIELD(max_failure_rate, 0.1, double),
       FIELD(min_calls, 100, int))

FIELDS(adaptive_limiter_snapshot, FIELD(limit, 0, int), FIELD(in_use, 0, int), FIELD(baseline, 0s, duration))

FIELDS(bulkhead_options, FIELD(max_concurrent, 32, int), FIELD(max_queued, 0, int),
       FIELD(max_wait, duration::max(), any_duration))

FIELDS(bulkhead_snapshot, FIELD(in_use, 0, int), FIELD(queued, 0, int), FIELD(max_concurrent, 0, int),
       FIELD(max_queued, 0, int))

FIELDS(throttle_options, FIELD(ratio, 2, double), FIELD(window, 10s, any_duration),
       FIELD(free_calls, 20, int), FIELD(min_pass_rate, 0.05, double))

FIELDS(throttler_snapshot, FIELD(requests, 0, std::int64_t), FIELD(accepts, 0, std::int64_t),
       FIELD(pass_rate, 1, double))

FIELDS(per_key_options, FIELD(max_keys, 1024, int))

FIELDS(per_key_snapshot, FIELD(keys, 0, int), FIELD(max_keys, 0, int), FIELD(holding_back, 0, int))

FIELDS(standard_options, FIELD(timeout, 30s, any_duration), FIELD(retry, nested, retry_options),
       FIELD(circuit_breaker, nested, circuit_breaker_options), FIELD(bulkhead, nested, bulkhead_options),
       FIELD(attempt_timeout, unset, std::optional<any_duration>))

FIELDS(cache_options, FIELD(max_entries, 1024, int), FIELD(ttl, 60s, any_duration),
       FIELD(stale_for, duration::max(), any_duration))

FIELDS(cache_snapshot, FIELD(values, 0, int), FIELD(max_entries, 0, int), FIELD(loads, 0, int))

FIELDS(fault_options, FIELD(error_rate, 0, double), FIELD(error, unset, std::exception_ptr),
       FIELD(result_rate, 0, double), FIELD(latency_rate, 0, double), FIELD(latency, 0s, any_duration),
       FIELD(max_latency, unset, std::optional<any_duration>),
       FIELD(seed, unset, std::optional<std::uint64_t>), FIELD(enabled, true, bool))

FIELDS(fault_injector_snapshot, FIELD(enabled, false, bool), FIELD(calls, 0, std::int64_t),
       FIELD(errors, 0, std::int64_t), FIELD(results, 0, std::int64_t), FIELD(delays, 0, std::int64_t))

TEST(fields_of, options_inside_options) {
  const standard_options standard;
  for (const circuit_breaker_options& breaker :
       {circuit_breaker_options(), failover_options().circuit_breaker, standard.circuit_breaker}) {
    const auto& rate = std::get<failure_rate>(breaker.trip);
    EXPECT_TRUE(rate.threshold == 0.5 && std::get<last_calls>(rate.window).count == 100 && !rate.min_calls);
    EXPECT_TRUE(breaker.open_for == 5s && breaker.half_open_probes == 1 && breaker.successes_to_close == 1);
    EXPECT_TRUE(breaker.probe_timeout == 60s && !breaker.slow && !breaker.growth && !breaker.observe_only);
  }
  EXPECT_TRUE(standard.retry.max_attempts == 3 && !standard.retry.budget);
  EXPECT_TRUE(starts_as(standard.retry.backoff, retry_options().backoff));
  EXPECT_TRUE(standard.bulkhead.max_concurrent == 100 && standard.bulkhead.max_queued == 0);
}

COMPILES(circuit_breaker_options{.on_transition = [](circuit_transition /*change*/) {}});

}  // namespace release_1_0
