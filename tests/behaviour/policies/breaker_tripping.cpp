// When a closed breaker opens, under each rule.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <random>

#include "support/breaker_behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(breaker_tripping, breaker_behaviour);

TEST_P(breaker_tripping, opens_on_exactly_the_nth_failure_in_a_row) {
  for (const int run : {1, 2, 3, 64, 1000}) {
    use({.trip = consecutive_failures{run}});
    repeat(run - 1, guarded, fails());
    EXPECT_EQ(call_that(succeeds()), "ok");
    EXPECT_EQ(repeat(run + 5, guarded, fails()), run);
    EXPECT_EQ(transitions(), "open");
  }
}

TEST_P(breaker_tripping, every_failure_counts_and_ignored_neither_adds_nor_resets) {
  call_that(fails(verdict::permanent()));
  call_that(fails(verdict::not_sent()));
  EXPECT_EQ(repeat(10, guarded, fails(verdict::ignored())), 10);
  EXPECT_EQ(repeat(10, guarded, fails()), 1);
}

TEST_P(breaker_tripping, defaults_to_half_of_the_last_100_calls_from_20_and_opens_for_5_s) {
  use({});
  EXPECT_EQ(repeat(30, guarded, fails()), 20);
  expect_probe_at(5s, succeeds());
  repeat(500, guarded, succeeds());
  EXPECT_EQ(repeat(100, guarded, fails()), 50);
}

TEST_P(breaker_tripping, min_calls_defaults_to_all_of_a_small_window) {
  use({.trip = failure_rate{.window = last_calls{7}}});
  EXPECT_EQ(repeat(30, guarded, fails()), 7);
}

TEST_P(breaker_tripping, a_success_that_reaches_min_calls_can_trip_it) {
  for (const failure_rate& rule : {failure_rate{.window = last_calls{50}, .min_calls = 10},
                                   failure_rate{.window = last_calls{10}, .min_calls = 10},
                                   failure_rate{.window = 1min, .min_calls = 10}}) {
    use({.trip = rule});
    repeat(5, guarded, fails());
    repeat(20, guarded, fails(verdict::ignored()));
    EXPECT_EQ(repeat(20, guarded, succeeds()), 5);
  }
}

TEST_P(breaker_tripping, trips_at_the_threshold_without_rounding_errors) {
  for (int percent = 1; percent <= 100; ++percent) {
    const double threshold = percent / 100.0;
    for (const failure_rate& rule : {failure_rate{threshold, last_calls{100}, 100}, {threshold, 1min, 100}}) {
      for (const int failures : {percent - 1, percent}) {
        use({.trip = rule});
        repeat(100 - failures, guarded, succeeds());
        repeat(failures, guarded, fails());
        ASSERT_EQ(breaker.state() == circuit_state::open, failures == percent)
            << failures << " " << threshold;
      }
    }
  }
}

TEST_P(breaker_tripping, a_count_window_holds_exactly_the_latest_calls) {
  std::mt19937 random(7);
  for (const int size : {2, 3, 31, 32, 33, 64, 65, 200}) {
    use({.trip = failure_rate{.threshold = 1, .window = last_calls{size}, .min_calls = size}});
    std::deque<bool> window;
    for (int call = 0; call < 8 * size; ++call) {
      // Sick and healthy spells alternate. A success in every window keeps the breaker closed.
      const bool failed = call / (2 * size) % 2 == 0 && call % size != 0 && random() % 2 == 0;
      call_that(failed ? fails() : succeeds());
      window.push_back(failed);
      if (window.size() > static_cast<std::size_t>(size)) window.pop_front();
      ASSERT_EQ(breaker.snapshot().calls, std::ssize(window)) << size << " " << call;
      ASSERT_EQ(breaker.snapshot().failures, std::count(window.begin(), window.end(), true));
    }
  }
}

TEST_P(breaker_tripping, a_time_window_forgets_bucket_by_bucket_after_any_gap) {
  struct sample {
    std::int64_t success_in, failures_left;
  };
  for (const duration bucket : times{1s, 1ms, 250ms}) {
    for (const auto& [success_in, failures_left] :
         {sample{9, 10}, sample{10, 9}, sample{14, 5}, sample{18, 1}, sample{19, 0}, sample{20, 0},
          sample{31'536'000, 0}, sample{std::int64_t{1} << 28, 0}}) {
      clock->advance(1s - clock->now().time_since_epoch() % 1s);
      use({.trip = failure_rate{.window = 10 * bucket, .min_calls = 100}});
      for (int call = 0; call < 10; ++call) {
        advance_to(call * bucket);
        call_that(fails());
      }
      advance_to(success_in * bucket);
      call_that(succeeds());
      EXPECT_EQ(breaker.snapshot().failures, failures_left) << success_in << " x " << bucket.count();
      EXPECT_EQ(breaker.snapshot().calls, failures_left + 1);
    }
  }
}

TEST_P(breaker_tripping, failures_too_sparse_for_a_time_window_never_trip_it) {
  use({.trip = failure_rate{.window = 10s, .min_calls = 5}});
  EXPECT_EQ(repeat(100, guarded, fails().after(3s)), 100);
}

TEST_P(breaker_tripping, a_success_trips_it_when_older_successes_have_expired) {
  use({.trip = failure_rate{.window = 10s, .min_calls = 4}});
  repeat(20, guarded, succeeds());
  advance_to(5s);
  repeat(4, guarded, fails());
  advance_to(11s);
  EXPECT_EQ(repeat(5, guarded, succeeds()), 1);
}

TEST_P(breaker_tripping, slow_calls_have_a_threshold_of_their_own) {
  for (const failure_rate& rule : {failure_rate{0.9, last_calls{10}, 10}, {0.9, 1h, 10}}) {
    use({.trip = rule, .slow = slow_calls{.slower_than = 1s, .threshold = 0.3}});
    repeat(7, guarded, succeeds().after(1s));
    EXPECT_EQ(breaker.snapshot().slow_calls, 0);
    repeat(2, guarded, succeeds().after(1s + 1ns));
    EXPECT_EQ(breaker.snapshot().slow_calls, 2);
    EXPECT_EQ(breaker.snapshot().failures, 0);
    EXPECT_EQ(call_that(succeeds().after(2s)), "ok");
    EXPECT_EQ(breaker.state(), circuit_state::open);
  }
}

TEST_P(breaker_tripping, a_slow_call_extends_a_run_of_failures_unless_ignored) {
  use({.trip = consecutive_failures{3}, .slow = slow_calls{.slower_than = 1s}});
  call_that(fails());
  repeat(5, guarded, fails(verdict::ignored()).after(2s));
  EXPECT_EQ(repeat(5, guarded, succeeds().after(2s)), 2);
}

TEST_P(breaker_tripping, counts_each_attempt_inside_a_retry_and_each_call_outside) {
  const retry_options twice{.max_attempts = 2};
  repeat(1, builder().with(breaker).retry(twice).build(), fails());
  EXPECT_EQ(breaker.snapshot().failures, 1);
  breaker.reset();
  repeat(1, builder().retry(twice).with(breaker).build(), fails());
  EXPECT_EQ(breaker.snapshot().failures, 2);
}

TEST_P(breaker_tripping, a_timeout_inside_is_a_failure) {
  EXPECT_EQ(repeat(5, builder().with(breaker).timeout(1s).build(), succeeds().after(2s)), 3);
}

TEST_P(breaker_tripping, a_rejection_inside_is_not_counted) {
  const auto policies = builder().with(breaker).bulkhead({.max_concurrent = 1}).build();
  call_that(fails());
  const held_call occupant = hold(policies);
  for (int call = 0; call < 10; ++call) EXPECT_EQ(ending(try_call(policies, succeeds())), "bulkhead_full");
  EXPECT_EQ(breaker.snapshot().failures, 1);
}

}  // namespace
}  // namespace seawall::test
