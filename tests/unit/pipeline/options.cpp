// A bad option is refused, with its field, its value and the allowed range.

#include <limits>

#include "support/unit.hpp"

namespace seawall::test {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

void expect_bad(const std::function<void()>& action, const std::string& message) {
  expect_raises(action, "seawall: " + message);
}

void expect_bad_retry(const retry_options& options, const std::string& message) {
  expect_bad([&] { static_cast<void>(pipeline_builder("test").retry(options).build()); }, "retry." + message);
}

void expect_bad_breaker(const circuit_breaker_options& options, const std::string& message) {
  expect_bad([&] { static_cast<void>(pipeline_builder("test").circuit_breaker(options).build()); },
             "circuit_breaker." + message);
}

void expect_bad_bulkhead(const bulkhead_options& options, const std::string& message) {
  expect_bad([&] { static_cast<void>(bulkhead(options)); }, "bulkhead." + message);
}

void expect_bad_pool(const thread_pool_options& options, const std::string& message) {
  expect_bad([&] { static_cast<void>(thread_pool(options)); }, "thread_pool." + message);
}

void expect_bad_rate(const rate_limit_options& options, const std::string& message) {
  expect_bad([&] { static_cast<void>(rate_limiter(options)); }, "rate_limit." + message);
}

void expect_bad_budget(const retry_budget_options& options, const std::string& message) {
  expect_bad([&] { static_cast<void>(retry_budget(options)); }, "retry_budget." + message);
}

void expect_bad_timeout(any_duration limit, const std::string& value) {
  expect_bad([&] { static_cast<void>(timeout(limit)); },
             "timeout.limit is " + value + "; allowed: 1ns or more");
}

TEST(bad_options, of_a_retry) {
  expect_bad_retry({.max_attempts = 0}, "max_attempts is 0; allowed: 1 or more");
  expect_bad_retry({.max_retry_after = -250ms}, "max_retry_after is -250ms; allowed: 0s or more");
  expect_bad_retry({.max_elapsed = -1ns}, "max_elapsed is -1ns; allowed: 0s or more");
}

TEST(bad_options, of_a_backoff) {
  for (const auto make : {linear, exponential, full_jitter, equal_jitter, decorrelated_jitter}) {
    expect_bad([&] { static_cast<void>(make(-1s, 1s)); }, "backoff.base is -1s; allowed: 0s or more");
    expect_bad([&] { static_cast<void>(make(2s, 1500ms)); }, "backoff.cap is 1500ms; allowed: 2s or more");
  }
  expect_bad([] { static_cast<void>(constant(-5us)); }, "backoff.wait is -5us; allowed: 0s or more");
  expect_bad([] { static_cast<void>(normal_jitter(2s, 1s)); }, "backoff.high is 1s; allowed: 2s or more");
  expect_bad([] { static_cast<void>(proportional_jitter(1s, 2s, 1.5)); },
             "backoff.factor is 1.5; allowed: 0 to 1");
  expect_bad([] { static_cast<void>(proportional_jitter(1s, 2s, not_a_number)); },
             "backoff.factor is nan; allowed: 0 to 1");
}

TEST(bad_options, of_a_trip_rule) {
  const std::string share = "; allowed: above 0, up to 1";
  expect_bad_breaker({.trip = failure_rate{0}}, "trip.threshold is 0" + share);
  expect_bad_breaker({.trip = failure_rate{50}}, "trip.threshold is 50" + share);
  expect_bad_breaker({.trip = failure_rate{not_a_number}}, "trip.threshold is nan" + share);
  expect_bad_breaker({.slow = slow_calls{1s, 1.01}}, "slow.threshold is 1.01" + share);
  expect_bad_breaker({.slow = slow_calls{}}, "slow.slower_than is 0s; allowed: 1ns or more");
  expect_bad_breaker({.trip = consecutive_failures{0}},
                     "trip (consecutive_failures) is 0; allowed: 1 or more");
  expect_bad_breaker({.trip = failure_rate{.window = last_calls{0}}},
                     "trip.window (last_calls) is 0; allowed: 1 to 100000");
  expect_bad_breaker({.trip = failure_rate{.window = last_calls{100'001}}},
                     "trip.window (last_calls) is 100001; allowed: 1 to 100000");
  expect_bad_breaker({.trip = failure_rate{.window = 9ms}}, "trip.window is 9ms; allowed: 10ms or more");
  expect_bad_breaker({.trip = failure_rate{.window = last_calls{10}, .min_calls = 11}},
                     "trip.min_calls is 11; allowed: 1 to 10");
}

TEST(bad_options, of_a_breakers_recovery) {
  expect_bad_breaker({.open_for = -1s}, "open_for is -1s; allowed: 0s or more");
  expect_bad_breaker({.half_open_probes = 0}, "half_open_probes is 0; allowed: 1 to 1000");
  expect_bad_breaker({.successes_to_close = -1}, "successes_to_close is -1; allowed: 1 to 1000000");
  expect_bad_breaker({.probe_timeout = 0s}, "probe_timeout is 0s; allowed: 1ns or more");
  expect_bad_breaker({.growth = open_time_growth{0.5}}, "growth.factor is 0.5; allowed: 1 to 1000");
  expect_bad_breaker({.growth = open_time_growth{2, 1s}}, "growth.cap is 1s; allowed: 5s or more");
}

TEST(bad_options, of_a_bulkhead) {
  expect_bad_bulkhead({.max_concurrent = 0}, "max_concurrent is 0; allowed: 1 or more");
  expect_bad_bulkhead({.max_concurrent = std::numeric_limits<int>::min()},
                      "max_concurrent is -2147483648; allowed: 1 or more");
  expect_bad_bulkhead({.max_queued = -1}, "max_queued is -1; allowed: 0 or more");
  expect_bad_bulkhead({.max_wait = -1min}, "max_wait is -60s; allowed: 0s or more");
  expect_bad_pool({.threads = 0}, "threads is 0; allowed: 1 to 10000");
  expect_bad_pool({.threads = 10'001}, "threads is 10001; allowed: 1 to 10000");
  expect_bad_pool({.max_queued = -1}, "max_queued is -1; allowed: 0 or more");
}

TEST(bad_options, of_a_rate_limiter) {
  const std::string rates = "; allowed: 1.58443692534057e-08 to 50000000";
  expect_bad_rate({}, "permits is 0" + rates);
  expect_bad_rate({.permits = 1e-10}, "permits is 1e-10" + rates);
  expect_bad_rate({.permits = 2e9}, "permits is 2000000000" + rates);
  expect_bad_rate({.permits = -1}, "permits is -1" + rates);
  expect_bad_rate({.permits = not_a_number}, "permits is nan" + rates);
  expect_bad_rate({.permits = std::numeric_limits<double>::infinity()}, "permits is inf" + rates);
  expect_bad_rate({.permits = 2, .per = 20ns, .burst = 0}, "burst is 0; allowed: 1 or more");
  expect_bad_rate({.permits = 1, .per = std::chrono::years(1), .burst = 3},
                  "permits is 1; allowed: 1.5 to 1.5778476e+15");
  expect_bad_rate({.permits = 1, .per = 0s}, "per is 0s; allowed: 1ns to 63113904s");
  expect_bad_rate({.permits = 1, .max_wait = -1ns}, "max_wait is -1ns; allowed: 0s to 31556952s");
  expect_bad_rate({.permits = 1, .max_wait = 10'000h}, "max_wait is 36000000s; allowed: 0s to 31556952s");
}

TEST(bad_options, of_a_retry_budget) {
  expect_bad_budget({.ratio = -0.1}, "ratio is -0.1; allowed: 0 to 100");
  expect_bad_budget({.ratio = not_a_number}, "ratio is nan; allowed: 0 to 100");
  expect_bad_budget({.ratio = std::numeric_limits<double>::infinity()}, "ratio is inf; allowed: 0 to 100");
  expect_bad_budget({.recent_calls = 0}, "recent_calls is 0; allowed: 1 or more");
  expect_bad_budget({.min_per_second = -1}, "min_per_second is -1; allowed: 0 to 1000000");
}

TEST(bad_options, of_a_timeout) {
  expect_bad_timeout(0s, "0s");
  expect_bad_timeout(-300ms, "-300ms");
  expect_bad_timeout(std::chrono::duration<double>(not_a_number), "-9223372036854775808ns");
}

TEST(bad_options, that_are_null_or_too_long) {
  const pipeline_builder plan("test");
  const std::string null = " is null; allowed: not null";
  expect_bad([&] { static_cast<void>(plan.clock(nullptr)); }, "pipeline.clock" + null);
  expect_bad([&] { static_cast<void>(circuit_breaker({}, nullptr)); }, "circuit_breaker.clock" + null);
  expect_bad([&] { static_cast<void>(rate_limiter({.permits = 1}, nullptr)); }, "rate_limit.clock" + null);
  expect_bad([&] { static_cast<void>(retry_budget({}, nullptr)); }, "retry_budget.clock" + null);
  expect_bad([&] { static_cast<void>(plan.classify(judge())); }, "classify.function" + null);
  expect_bad([&] { static_cast<void>(plan.fallback(std::function<int()>())); }, "fallback.substitute" + null);
  expect_bad([&] { static_cast<void>(plan.fallback(substitute())); }, "fallback.substitute" + null);
  expect_bad([&] { static_cast<void>(plan.on_event(std::function<void(const event&)>())); },
             "on_event.listener" + null);
  expect_bad([] { static_cast<void>(pipeline_builder(std::string(257, 'a'))); },
             "pipeline.name is 257 bytes; allowed: 0 to 256 bytes");
}

TEST(extreme_options, are_accepted_and_work) {
  constexpr int most = std::numeric_limits<int>::max();
  constexpr auto endless = std::chrono::hours::max();
  const auto policies = pipeline_builder("")
                            .timeout(endless)
                            .retry({most, full_jitter(endless, endless), endless, endless})
                            .circuit_breaker({.trip = failure_rate{1, endless, most},
                                              .open_for = endless,
                                              .half_open_probes = 1000,
                                              .successes_to_close = 1'000'000,
                                              .probe_timeout = endless,
                                              .slow = slow_calls{endless, 1},
                                              .growth = open_time_growth{1000, endless}})
                            .bulkhead({most, most, endless})
                            .build();
  EXPECT_EQ(ending(policies.try_call(succeeding)), "ok");
}

}  // namespace
}  // namespace seawall::test
