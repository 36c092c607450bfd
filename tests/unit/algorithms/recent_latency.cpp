// The estimate of a percentile: its error, when it is ready, and how old samples fade.

#include "seawall/algorithms/recent_latency.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

using detail::recent_latency;

void record_many(recent_latency& latency, std::uint64_t count, duration sample) {
  for (std::uint64_t i = 0; i < count; ++i) latency.record(sample);
}

void expect_just_above(const recent_latency& latency, duration exact) {
  ASSERT_TRUE(latency.estimate());
  EXPECT_GE(latency.estimate()->count(), exact.count());
  EXPECT_LE(latency.estimate()->count(), (exact + exact / 32).count());
}

TEST(latency_estimate, is_empty_until_one_sample_can_lie_above_the_percentile) {
  for (const auto& [percentile, enough] : {std::pair{0.5, 20U}, {0.95, 20U}, {0.99, 100U}, {0.999, 1000U}}) {
    recent_latency latency(percentile);
    record_many(latency, enough - 1, 5ms);
    EXPECT_FALSE(latency.estimate()) << percentile;
    latency.record(5ms);
    expect_just_above(latency, 5ms);
  }
}

TEST(latency_estimate, is_close_at_every_scale_and_saturates_at_both_ends) {
  const auto expect_gives = [](duration sample, duration exact) {
    recent_latency latency(0.5);
    record_many(latency, 20, sample);
    expect_just_above(latency, exact);
  };
  for (duration power = 1ns; power < detail::log_scale::longest; power *= 2) {
    for (const duration sample : {power - 1ns, power, power + power / 3}) expect_gives(sample, sample);
  }
  expect_gives(duration::min(), 0ns);
  expect_gives(duration::max(), detail::log_scale::longest);
}

TEST(latency_estimate, agrees_with_sorting_the_samples) {
  detail::random_stream random(5);
  for (const double percentile : {0.5, 0.9, 0.95, 0.99, 0.999}) {
    recent_latency latency(percentile);
    std::vector<duration> samples(latency.half_life() - 32);
    for (duration& sample : samples) {
      sample = duration(random.between(0, std::int64_t{1} << random.between(10, 36)));
      latency.record(sample);
    }
    std::sort(samples.begin(), samples.end());
    const auto rank = static_cast<std::size_t>(std::ceil(percentile * static_cast<double>(samples.size())));
    expect_just_above(latency, samples[rank - 1]);
  }
}

TEST(latency_estimate, keeps_a_thin_tail_through_any_number_of_fadings) {
  for (const auto& [slow_every, expected] : {std::pair{25U, 10ms}, {16U, 500ms}}) {
    recent_latency latency(0.95);
    for (std::uint64_t i = 1; i <= 80 * latency.half_life(); ++i) {
      latency.record(i % slow_every == 0 ? 500ms : 10ms);
      if (i >= latency.half_life() && i % 32 == 0) expect_just_above(latency, expected);
    }
  }
}

TEST(latency_estimate, follows_a_step_up_at_once_and_a_step_down_as_samples_fade) {
  recent_latency latency(0.95);
  record_many(latency, 10 * latency.half_life(), 10ms);
  record_many(latency, 32, 200ms);
  expect_just_above(latency, 200ms);

  record_many(latency, 10 * latency.half_life(), 200ms);
  record_many(latency, 3 * latency.half_life(), 10ms);
  expect_just_above(latency, 200ms);
  record_many(latency, 2 * latency.half_life(), 10ms);
  expect_just_above(latency, 10ms);
}

TEST(latency_estimate, racing_threads_only_ever_see_what_was_recorded) {
  recent_latency latency(0.9);
  const auto feed = [&] {
    record_many(latency, 64, 7ms);
    for (int round = 0; round < 200; ++round) {
      record_many(latency, 50, 7ms);
      if (latency.estimate()) expect_just_above(latency, 7ms);
    }
  };
  {
    const std::jthread other = in_thread(feed);
    feed();
  }
  expect_just_above(latency, 7ms);
}

}  // namespace
}  // namespace seawall::test
