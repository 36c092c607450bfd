// Each backoff's formula, observed as the waits of a retry policy.

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>
#ifdef __unix__
#include <sys/wait.h>
#include <unistd.h>
#endif

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

using waits = std::vector<duration>;

/// The waits of one call that always fails, which starts on this thread.
thread_local waits scheduled;

pipeline_builder<retry> retrying(const backoff& kind, int retries) {
  return pipeline_builder("test")
      .clock(std::make_shared<manual_clock>())
      .on_event([](const event& told) {
        if (told.kind == event_kind::retry_scheduled) scheduled.push_back(told.duration);
      })
      .retry({.max_attempts = retries + 1, .backoff = kind});
}

waits waits_of(const pipeline<retry>& policies) {
  scheduled.clear();
  policies.call(failing);
  return scheduled;
}

waits waits_of(const backoff& kind, int retries, std::uint64_t seed = 42) {
  return waits_of(retrying(kind, retries).seed(seed).build());
}

/// The wait before retry `k`, in each of 1,000 calls, sorted.
waits sample_of(const backoff& kind, int k) {
  const auto policies = retrying(kind, k).seed(1).build();
  waits sample(1000);
  for (duration& wait : sample) wait = waits_of(policies).back();
  std::sort(sample.begin(), sample.end());
  return sample;
}

/// A Kolmogorov-Smirnov test: 1,000 uniform draws stray by 0.07 about once in 10,000 seeds.
void expect_uniform(const waits& sorted, duration low, duration high) {
  EXPECT_GE(sorted.front(), low);
  EXPECT_LE(sorted.back(), high);
  double worst = 0;
  for (std::size_t rank = 0; rank < sorted.size(); ++rank) {
    const double place = (sorted[rank] - low) * 1.0 / (high - low);
    worst = std::max(worst, std::abs(place - static_cast<double>(rank) / static_cast<double>(sorted.size())));
  }
  EXPECT_LT(worst, 0.07) << "from " << low.count() << " to " << high.count();
}

TEST(backoffs, without_jitter_follow_their_formulas_to_the_cap) {
  EXPECT_EQ(waits_of(constant(7ms), 3), (waits{7ms, 7ms, 7ms}));
  EXPECT_EQ(waits_of(linear(2s, 7s), 5), (waits{2s, 4s, 6s, 7s, 7s}));
  EXPECT_EQ(waits_of(exponential(3ns, 25ns), 6), (waits{3ns, 6ns, 12ns, 24ns, 25ns, 25ns}));
  EXPECT_EQ(waits_of(exponential(0s, 1s), 200), waits(200, 0s));
}

TEST(backoffs, a_users_function_gets_the_retrys_number_and_cannot_wait_less_than_nothing) {
  EXPECT_EQ(waits_of([](int k) { return 1.5s * (k - 2); }, 4), (waits{0s, 0s, 1500ms, 3s}));
}

TEST(backoffs, full_jitter_is_uniform_from_zero_below_the_cap_and_at_it) {
  expect_uniform(sample_of(full_jitter(100ms, 300ms), 1), 0ms, 100ms);
  expect_uniform(sample_of(full_jitter(100ms, 300ms), 2), 0ms, 200ms);
  expect_uniform(sample_of(full_jitter(100ms, 300ms), 5), 0ms, 300ms);
}

TEST(backoffs, equal_jitter_is_uniform_in_the_upper_half) {
  expect_uniform(sample_of(equal_jitter(100ms, 300ms), 2), 100ms, 200ms);
  expect_uniform(sample_of(equal_jitter(100ms, 300ms), 5), 150ms, 300ms);
}

TEST(backoffs, proportional_jitter_is_spread_out_at_the_cap_and_not_piled_on_it) {
  expect_uniform(sample_of(proportional_jitter(800ms, 1200ms, 0.5), 1), 400ms, 1200ms);
  expect_uniform(sample_of(proportional_jitter(800ms, 1200ms, 0.5), 4), 600ms, 1200ms);
  expect_uniform(sample_of(proportional_jitter(1s, 2100ms, 0.1), 2), 1800ms, 2100ms);
  expect_uniform(sample_of(proportional_jitter(1s, 1h, 1), 2), 0s, 4s);
}

TEST(backoffs, decorrelated_jitter_stays_within_thrice_the_previous_wait) {
  expect_uniform(sample_of(decorrelated_jitter(100ms, 5s), 1), 100ms, 300ms);
  duration previous = 100ms;
  duration longest{};
  for (const duration wait : waits_of(decorrelated_jitter(100ms, 5s), 1000)) {
    ASSERT_TRUE(wait >= 100ms && wait <= 3 * previous && wait < 5s) << wait.count();
    previous = wait;
    longest = std::max(longest, wait);
  }
  EXPECT_GT(longest, 4s);
}

TEST(backoffs, normal_jitter_is_centred_with_the_ends_three_deviations_away) {
  const waits sample = sample_of(normal_jitter(2s, 8s), 1);
  EXPECT_TRUE(sample.front() > 2s && sample.back() < 8s);
  EXPECT_LT(std::chrono::abs(sample[159] - 4s), 200ms);
  EXPECT_LT(std::chrono::abs(sample[500] - 5s), 200ms);
  EXPECT_LT(std::chrono::abs(sample[841] - 6s), 200ms);
}

std::vector<backoff> every_jitter(any_duration base, any_duration cap) {
  return {full_jitter(base, cap), equal_jitter(base, cap), decorrelated_jitter(base, cap),
          proportional_jitter(base, cap, 0.5), normal_jitter(base, cap)};
}

TEST(backoffs, stay_near_the_cap_long_after_doubling_would_overflow) {
  EXPECT_EQ(waits_of(exponential(3ms, 1h), 200).back(), 1h);
  for (const backoff& kind : every_jitter(3ms, 1h)) {
    const waits all = waits_of(kind, 300);
    EXPECT_GT(*std::min_element(all.begin(), all.end()), 0s);
    EXPECT_LE(*std::max_element(all.begin(), all.end()), 1h);
    EXPECT_GT(*std::max_element(all.begin() + 70, all.end()), 30min);
  }
}

TEST(backoffs, saturate_for_the_longest_durations) {
  constexpr auto endless = std::chrono::hours::max();
  constexpr duration decades = std::chrono::years(60);
  // Each call ends when the next wait would run past the end of time.
  EXPECT_EQ(waits_of(exponential(decades, endless), 9), (waits{decades, 2 * decades}));
  EXPECT_EQ(waits_of(linear(3 * decades, endless), 9), (waits{3 * decades}));
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    for (const backoff& kind : every_jitter(3 * decades, endless)) {
      const waits all = waits_of(kind, 100, seed);
      EXPECT_LT(all.size(), 100U);
      for (const duration wait : all) EXPECT_GT(wait, 1h);
    }
  }
}

// Computed with exact integers, apart from the library: SplitMix64 and each formula, in Python.
TEST(backoffs, a_seed_gives_the_same_waits_on_every_platform) {
  const std::vector<waits> expected{{24865295ns, 41948913ns, 292911222ns, 364958559ns},
                                    {90713068ns, 173782907ns, 318693571ns, 364896795ns},
                                    {116941944ns, 207906454ns, 392911222ns, 152443111ns},
                                    {74865295ns, 141948913ns, 201505337ns, 364896795ns},
                                    {396433402ns, 307239936ns, 292190409ns, 221083733ns}};
  std::vector<waits> drawn;
  for (const backoff& kind : every_jitter(100ms, 500ms)) drawn.push_back(waits_of(kind, 4, 42));
  EXPECT_EQ(drawn, expected);
  EXPECT_NE(waits_of(full_jitter(100ms, 500ms), 4, 43), expected[0]);
}

// Two draws from an hour's nanoseconds are equal once in 10^12 times.
TEST(backoffs, without_a_seed_differ_between_calls_copies_builds_and_threads) {
  const auto plan = retrying(full_jitter(1h, 1h), 1);
  const auto policies = plan.build();
  std::set<duration> drawn;
  for (int round = 0; round < 5; ++round) {
    drawn.insert(waits_of(policies).at(0));
    drawn.insert(waits_of(pipeline(policies)).at(0));
    drawn.insert(waits_of(plan.build()).at(0));
    in_thread([&] { drawn.insert(waits_of(policies).at(0)); }).join();
  }
  EXPECT_EQ(drawn.size(), 20U);
}

#ifdef __unix__
TEST(backoffs, without_a_seed_differ_between_the_sides_of_a_fork) {
  const auto policies = retrying(full_jitter(1h, 1h), 1).build();
  std::set<duration> drawn{waits_of(policies).at(0)};
  for (int child = 0; child < 2; ++child) {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    const pid_t process = fork();
    ASSERT_GE(process, 0);
    duration wait{};
    if (process == 0) {
      wait = waits_of(policies).at(0);
      if (write(ends[1], &wait, sizeof wait) < 0) _exit(1);
      raise(SIGKILL);  // at an exit, ThreadSanitizer would report the threads that the parent has yet to join
    }
    close(ends[1]);
    const ssize_t got = read(ends[0], &wait, sizeof wait);
    close(ends[0]);
    waitpid(process, nullptr, 0);
    ASSERT_GT(got, 0);
    drawn.insert(wait);
  }
  drawn.insert(waits_of(policies).at(0));
  EXPECT_EQ(drawn.size(), 4U);
}
#endif

}  // namespace
}  // namespace seawall::test
