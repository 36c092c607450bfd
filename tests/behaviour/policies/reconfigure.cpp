// Changing the options of a limiter or a budget while it is in use: what it keeps, and what applies at once.

#include <deque>
#include <functional>

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(reconfiguring, behaviour);

TEST_P(reconfiguring, a_full_bulkhead_shrunk_from_5_to_2_admits_nothing_until_4_calls_end) {
  const bulkhead limit({.max_concurrent = 5});
  const auto policies = builder().with(limit).build();
  std::deque<held_call> inside;
  for (int call = 0; call < 5; ++call) {
    inside.emplace_back([&](const script& plan) { return try_call(policies, plan); });
  }
  limit.reconfigure({.max_concurrent = 2});
  EXPECT_EQ(limit.snapshot().max_concurrent, 2);
  for (int left = 5; left > 1; --left) {
    EXPECT_EQ(limit.snapshot().in_use, left);
    EXPECT_EQ(ending(try_call(policies, succeeds())), "bulkhead_full");
    EXPECT_EQ(ending(inside.front().finish()), "ok");
    inside.pop_front();
  }
  const held_call second = hold(policies);
  EXPECT_TRUE(second.admitted());
  EXPECT_EQ(ending(try_call(policies, succeeds())), "bulkhead_full");
}

TEST_P(reconfiguring, a_grown_bulkhead_serves_its_queue) {
  const bulkhead limit({.max_concurrent = 1, .max_queued = 1});
  const auto policies = builder().with(limit).build();
  const held_call first = hold(policies);
  clock->call_after(3s, [&] { limit.reconfigure({.max_concurrent = std::numeric_limits<int>::max()}); });
  EXPECT_EQ(ending(try_call(policies, succeeds())), "ok");
  EXPECT_EQ(starts, (times{0s, 3s}));
  EXPECT_EQ(limit.snapshot().in_use, 1);
}

TEST_P(reconfiguring, a_queued_call_keeps_its_place_and_its_wait_when_the_queue_is_taken_away) {
  const bulkhead limit({.max_concurrent = 1, .max_queued = 1, .max_wait = 5s});
  const auto policies = builder().with(limit).build();
  const held_call first = hold(policies);
  clock->call_after(1s, [&] { limit.reconfigure({.max_concurrent = 1}); });
  EXPECT_EQ(ending(try_call(policies, succeeds())), "bulkhead_full");
  EXPECT_EQ(now(), 5s);
  EXPECT_EQ(ending(try_call(policies, succeeds())), "bulkhead_full");
  EXPECT_EQ(now(), 5s);

  limit.reconfigure({.max_concurrent = 1, .max_queued = 1, .max_wait = 2s});
  EXPECT_EQ(ending(try_call(policies, succeeds())), "bulkhead_full");
  EXPECT_EQ(now(), 7s);
}

TEST_P(reconfiguring, a_drained_limiter_stays_drained_and_refills_at_the_new_rate) {
  for (const duration per : times{1ms, 1s, 10s, 24h}) {
    const rate_limiter limit({.permits = 1, .per = 10s, .burst = 3}, clock);
    const auto policies = builder().with(limit).build();
    EXPECT_EQ(repeat(5, policies, succeeds()), 3);
    limit.reconfigure({.permits = 1, .per = per, .burst = 50});
    EXPECT_EQ(try_call(policies, succeeds()).rejection(), (rejection{errc::rate_limited, per}));
    clock->advance(4 * per);
    EXPECT_EQ(repeat(9, policies, succeeds()), 4);
    clock->advance(100 * per);
    EXPECT_EQ(repeat(60, policies, succeeds()), 50);
  }
}

TEST_P(reconfiguring, a_limiter_keeps_its_permits_up_to_the_new_burst) {
  const rate_limiter limit({.permits = 7, .burst = 10}, clock);
  const auto policies = builder().with(limit).build();
  repeat(4, policies, succeeds());
  limit.reconfigure({.permits = 3, .per = 1h, .burst = 100});
  EXPECT_EQ(limit.snapshot().available, 6);
  limit.reconfigure({.permits = 1e6, .burst = 2});
  EXPECT_EQ(limit.snapshot().available, 2);
  limit.reconfigure({.permits = 1, .burst = 100});
  EXPECT_EQ(repeat(9, policies, succeeds()), 2);
}

TEST_P(reconfiguring, reloading_a_limiter_again_and_again_neither_adds_nor_loses_permits) {
  const rate_limiter limit({.permits = 10}, clock);
  const auto policies = builder().with(limit).build();
  int admitted = 0;
  for (int tick = 0; tick < 500; ++tick) {
    limit.reconfigure({.permits = 10, .burst = 1 + tick % 2});
    admitted += repeat(1, policies, succeeds());
    clock->advance(10ms);
  }
  EXPECT_EQ(admitted, 50);
}

TEST_P(reconfiguring, a_call_that_waits_for_a_permit_keeps_its_time_and_the_next_is_owed_after_it) {
  const rate_limiter limit({.permits = 1, .per = 10s, .max_wait = 1min}, clock);
  const auto policies = builder().with(limit).build();
  repeat(1, policies, succeeds());
  clock->call_after(5s, [&] { limit.reconfigure({.permits = 1, .per = 20s}); });
  EXPECT_EQ(ending(try_call(policies, succeeds())), "ok");
  EXPECT_EQ(now(), 10s);
  // At 5 s it was one and a half permits from having one.
  EXPECT_EQ(try_call(policies, succeeds()).rejection(), (rejection{errc::rate_limited, 25s}));
}

TEST_P(reconfiguring, a_budget_keeps_its_savings_up_to_the_new_most) {
  const retry_budget budget({.ratio = 1, .min_per_second = 0}, clock);
  const auto policies = builder().retry({.backoff = constant(0s), .budget = budget}).build();
  repeat(20, policies, succeeds());
  budget.reconfigure({.ratio = 0.5, .min_per_second = 0});
  EXPECT_EQ(budget.snapshot().available, 20);
  repeat(4, policies, succeeds());
  EXPECT_EQ(budget.snapshot().available, 22);
  budget.reconfigure({.ratio = 0.1, .recent_calls = 10, .min_per_second = 0});
  EXPECT_EQ(try_call(policies, fails()).attempts(), 2);
  EXPECT_EQ(try_call(policies, fails()).attempts(), 1);
}

TEST_P(reconfiguring, a_spent_budget_stays_spent) {
  const retry_budget budget({.ratio = 0, .min_per_second = 2}, clock);
  const auto policies = builder().retry({.backoff = constant(0s), .budget = budget}).build();
  EXPECT_EQ(try_call(policies, fails()).attempts(), 3);
  budget.reconfigure({.ratio = 0, .min_per_second = 100});
  EXPECT_EQ(try_call(policies, fails()).attempts(), 1);
  clock->advance(50ms);
  EXPECT_EQ(budget.snapshot().available, 5);
}

TEST_P(reconfiguring, an_adaptive_limit_keeps_what_it_has_found_within_the_new_bounds) {
  const adaptive_limiter limit({.initial_limit = 8, .min_calls = 10}, clock);
  const auto policies = builder().with(limit).build();
  repeat(40, policies, fails().after(1ms));
  const int found = limit.snapshot().limit;
  ASSERT_LT(found, 8);
  limit.reconfigure({.initial_limit = 500, .min_calls = 10});
  EXPECT_EQ(limit.snapshot().limit, found);

  limit.reconfigure({.initial_limit = 1, .min_limit = 1, .max_limit = 1, .min_calls = 10});
  EXPECT_EQ(limit.snapshot().limit, 1);
  held_call only = hold(policies);
  EXPECT_EQ(ending(try_call(policies, succeeds(), {.priority = priority::high})), "overloaded");
  only.finish();

  limit.reconfigure({.initial_limit = 30, .min_limit = 30, .min_calls = 10});
  repeat(200, policies, fails().after(1ms));
  limit.reconfigure({.min_calls = 10});
  EXPECT_EQ(limit.snapshot().limit, 30) << "the search itself has moved to the bound";
}

TEST_P(reconfiguring, a_throttler_keeps_its_counts_and_forgets_them_at_the_new_pace) {
  for (const duration window : times{1s, 10s, 24h * 365}) {
    clock->advance(1h);
    const throttler limit({}, clock);
    repeat(200, builder().with(limit).seed(1).build(), fails());
    limit.reconfigure({.window = window, .free_calls = 0, .min_pass_rate = 0.25});
    clock->advance(window - 1ms);
    EXPECT_EQ(limit.snapshot().requests, 200);
    EXPECT_EQ(limit.snapshot().pass_rate, 0.25);
    clock->advance(1ms);
    EXPECT_EQ(limit.snapshot().requests, 0);
    EXPECT_EQ(limit.snapshot().pass_rate, 1);
  }
}

}  // namespace
}  // namespace seawall::test
