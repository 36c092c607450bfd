// The rate limiter and the retry budget when threads race, and at the ends of their ranges.

#include <atomic>
#include <limits>
#include <utility>
#include <vector>

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

struct clock_reading {
  [[nodiscard]] time_point now() const { return time_point(read()); }
  std::function<duration()> read;
};

clock_reading stopped_at(duration reading) {
  return {[reading] { return reading; }};
}

TEST(pacers, an_older_time_after_a_newer_one_credits_nothing_twice) {
  for (const duration older : {0s, 9s, 10s, 19s}) {
    detail::pacer permits(time_point(10s), 1, 1s, 3);
    int taken = 0;
    for (int round = 0; round < 10; ++round) {
      for (const duration reading : {duration(20s), older}) {
        taken += permits.try_take(time_point(reading)) ? 1 : 0;
        taken += permits.book(stopped_at(reading), 0s).granted ? 1 : 0;
      }
    }
    EXPECT_EQ(taken, 3);
    EXPECT_EQ(permits.look(stopped_at(20s)).next_in, 1s);
  }
}

TEST(pacers, a_thread_that_stalls_after_reading_the_clock_is_not_refused_a_permit_that_is_there) {
  for (const bool books : {true, false}) {
    detail::pacer permits(time_point(), 1000, 1s, 5);
    duration time = 0s;
    const clock_reading overtaken{[&] {
      if (time == 0s) permits.try_take(time_point(1s));
      return std::exchange(time, 1s);
    }};
    EXPECT_EQ(books ? permits.book(overtaken, 0s).wait : permits.look(overtaken).next_in, 0s);
    EXPECT_EQ(permits.look(overtaken).available, books ? 3 : 4);
  }
}

TEST(pacers, a_permit_comes_back_only_if_none_was_booked_after_it) {
  detail::pacer permits(time_point(), 1, 1s, 1);
  const clock_reading time = stopped_at(0s);
  ASSERT_TRUE(permits.try_take(time.now()));
  const auto first = permits.book(time, 1h);
  permits.cancel(permits.book(time, 1h).receipt);
  EXPECT_EQ(permits.book(time, 1h).wait, 2s);
  permits.cancel(first.receipt);
  EXPECT_EQ(permits.look(time).next_in, 3s);
}

TEST(pacers, the_longest_burst_and_wait_do_not_overflow_at_any_age) {
  constexpr duration year = std::chrono::years(1);
  for (const duration age : {0 * year, 29 * year, 31 * year, duration::max()}) {
    detail::pacer permits(time_point(), 16, year / 8 + 1ns, 255);  // needs the finest tick
    int taken = 0;
    while (taken < 1000 && permits.book(stopped_at(age), year).granted) ++taken;
    EXPECT_EQ(taken, 255 + 127);
  }
}

using load_limits = unit;

TEST_F(load_limits, the_largest_options_work) {
  constexpr int most = std::numeric_limits<int>::max();
  EXPECT_EQ(rate_limiter({.permits = 50e6, .burst = most}, clock).snapshot().available, most);
  const retry_budget budget({.ratio = 100, .recent_calls = most, .min_per_second = 1'000'000}, clock);
  EXPECT_TRUE(builder().retry({.budget = budget}).build().try_call(succeeding).ok());
  EXPECT_EQ(budget.snapshot().available, 1'000'100);
}

void race(const std::function<void()>& turn) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = in_thread([&] {
      for (int round = 0; round < 5000; ++round) turn();
    });
  }
}

// Four calls come for each permit, and the burst is too large to fill again, so none goes unused.
TEST_F(load_limits, racing_threads_get_the_burst_and_the_rate_and_no_more) {
  const rate_limiter limit({.permits = 1000, .burst = 100}, clock);
  const auto policies = builder().with(limit).build();
  std::atomic<int> calls = 0;
  std::atomic<int> admitted = 0;
  race([&] {
    if (policies.try_call(succeeding).ok()) ++admitted;
    if (++calls % 4 == 0) clock->advance(1ms);
  });
  EXPECT_EQ(admitted + limit.snapshot().available, 100 + now() / 1ms);
}

TEST_F(load_limits, racing_threads_spend_exactly_what_they_earn) {
  const retry_budget budget({.ratio = 0.25, .min_per_second = 7}, clock);
  const auto policies = builder().retry({.backoff = constant(0s), .budget = budget}).build();
  std::atomic<int> retries = 0;
  race([&] { retries += policies.try_call(failing).attempts() - 1; });
  EXPECT_EQ(retries + budget.snapshot().available, 20'000 / 4 + 7);
}

// The listener stands for a pause of the process. A busy machine can only spread the starts further.
TEST(paused_limiters, start_blocking_calls_at_the_rate) {
  progress waiting;
  progress resumed;
  const auto policies = pipeline_builder("test")
                            .on_event([&](const event& told) {
                              if (told.kind != event_kind::queued) return;
                              waiting.step();
                              resumed.await();
                            })
                            .rate_limit({.permits = 50, .max_wait = 1h})
                            .build();
  std::vector<std::jthread> callers;
  while (waiting.count() < 10) {
    callers.push_back(in_thread([&] { EXPECT_TRUE(policies.try_call(succeeding).ok()); }));
    std::this_thread::sleep_for(1ms);
  }
  std::this_thread::sleep_for(20ms * callers.size() + 50ms);
  const time_point end_of_pause = real_clock()->now();
  resumed.step();
  callers.clear();
  EXPECT_GE(real_clock()->now() - end_of_pause, 60ms);
}

TEST(paused_limiters, are_not_paused_by_one_long_advance_of_a_manual_clock) {
  const auto time = std::make_shared<manual_clock>(manual_clock::mode::blocking);
  const auto policies =
      pipeline_builder("test").clock(time).rate_limit({.permits = 1, .max_wait = 1h}).build();
  std::vector<std::jthread> callers(5);
  for (std::jthread& caller : callers)
    caller = in_thread([&] { EXPECT_TRUE(policies.try_call(succeeding).ok()); });
  EXPECT_TRUE(time->await_waiters(4));
  time->advance(1min);
}

}  // namespace
}  // namespace seawall::test
