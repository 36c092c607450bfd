// The limits and lifetimes of metrics, and what needs threads or the real clock.

#include "support/metrics.hpp"

#include <optional>
#include <thread>
#include <vector>

#include "support/pool_fixture.hpp"

namespace seawall::test {
namespace {

using watching = pool_fixture;

template <class Pipeline>
constexpr bool can_be_watched =
    requires(const metrics& counts, const Pipeline& policies) { counts.watch(policies); };

static_assert(can_be_watched<pipeline<retry>> && !can_be_watched<pipeline<metered, retry>>);
static_assert(detail::quick_rule<detail::state_of<metered>>);

pipeline<metered> watch_name(const metrics& counts, std::string_view name) {
  return counts.watch(pipeline_builder(name).build());
}

std::optional<double> successes_of(const metrics& counts, std::string_view name) {
  return counts.snapshot().value("seawall_calls_total", name, "", "success");
}

TEST_F(watching, bad_options_are_named) {
  expect_raises([] { const metrics counts({.latency_buckets = {1s, 1s}}); },
                "seawall: metrics.latency_buckets[i] is 1s; allowed: 1000000001ns to 86400s");
  expect_raises([] { const metrics counts({.latency_buckets = {0s}}); },
                "seawall: metrics.latency_buckets[i] is 0s; allowed: 1ns to 86400s");
  expect_raises([] { const metrics counts({.latency_buckets = std::vector<any_duration>(25)}); },
                "seawall: metrics.latency_buckets is 25 bounds; allowed: 0 to 24 bounds");
  expect_raises([] { const metrics counts({.max_names = 0}); },
                "seawall: metrics.max_names is 0; allowed: 1 to 100000");
}

TEST_F(watching, a_call_beyond_the_most_buckets_is_counted) {
  metrics_options options{.latency_buckets = {}};
  for (int bound = 1; bound <= 24; ++bound) options.latency_buckets.emplace_back(bound * 1h);
  const metrics counts(options);
  const work slow = [&](context& ctx) { return clock->advance(25h), succeeding(ctx); };
  EXPECT_TRUE(counts.watch(builder().build()).try_call(slow).ok());
  const latency_histogram seen = counts.snapshot().latencies.at(0);
  EXPECT_EQ(seen.buckets.at(23).up_to, 24h);
  EXPECT_EQ(seen.buckets.at(23).calls, 0U);
  EXPECT_EQ(seen.calls, 1U);
}

TEST_F(watching, the_name_that_has_been_unused_longest_makes_room_and_one_in_use_never_does) {
  const metrics counts({.max_names = 3});
  const auto kept = watch_name(counts, "a");
  for (const char* name : {"c", "b"}) EXPECT_TRUE(watch_name(counts, name).try_call(succeeding).ok());
  const auto added = watch_name(counts, "d");
  EXPECT_EQ(successes_of(counts, "c"), std::nullopt);
  EXPECT_EQ(successes_of(counts, "b"), 1);

  const auto again = watch_name(counts, "b");
  expect_raises([&] { watch_name(counts, "e"); },
                "seawall: metrics.max_names is 3; allowed: no fewer than the names of the pipelines that are "
                "watched at once");
  EXPECT_EQ(counts.snapshot().latencies.size(), 6U);
}

TEST_F(watching, a_pipeline_may_outlive_its_metrics_and_the_original_is_not_counted) {
  const auto original = builder().build();
  const metrics counts;
  const auto watched = counts.watch(original);
  EXPECT_TRUE(original.try_call(succeeding).ok());
  EXPECT_TRUE(any_pipeline<reply>(watched).try_call(succeeding).ok());
  EXPECT_EQ(successes_of(counts, "test"), 1);
  EXPECT_TRUE(metrics().watch(original).try_call(succeeding).ok());
}

TEST_F(watching, submitted_calls_and_their_refusals_are_counted) {
  const metrics counts;
  const auto policies = counts.watch(builder().with(pool).build());
  occupy_pool();
  for (const bool fits : {true, true, false}) EXPECT_EQ(!policies.submit(counted), fits);
  EXPECT_EQ(nonzero(counts, metric_type::gauge), R"(thread_pool concurrent_calls 1
thread_pool concurrency_limit 1
thread_pool queued_calls 2
thread_pool queue_limit 2
)");
  release.step();
  pool.shutdown();
  EXPECT_EQ(nonzero(counts, metric_type::counter), R"(calls_total success 2
calls_total rejected 1
thread_pool rejections_total bulkhead_full 1
)");
}

TEST_F(watching, a_hedged_call_counts_once_and_its_branches_count_for_their_policies) {
  const metrics counts;
  const retry_budget budget({.ratio = 0, .min_per_second = 1}, clock);
  const auto policies = counts.watch(
      builder()
          .hedge({.max_attempts = 3, .delay = 1h, .budget = budget})
          .adaptive_timeout({.max_limit = 2s})
          .with(pool)
          .with(fault_injector<reply>({.result_rate = 1}, reply{"injected", verdict::transient()}))
          .build());
  EXPECT_FALSE(policies.try_call(succeeding).ok());
  EXPECT_EQ(nonzero(counts, metric_type::counter), R"(calls_total failure 1
failed_attempts_total transient 2
hedge policy_events_total hedge_started 1
hedge policy_events_total hedge_refused 1
inject_faults policy_events_total fault_injected 2
)");
  const metrics_snapshot seen = counts.snapshot();
  EXPECT_EQ(seen.value("seawall_hedge_delay_seconds", "test", "hedge"), 3600);
  EXPECT_EQ(seen.value("seawall_available_retries", "test", "hedge"), 0);
  EXPECT_EQ(seen.value("seawall_timeout_seconds", "test", "adaptive_timeout"), 2);
}

// Dropping a pool's last pipeline waits for its work, which it could not if a snapshot held the pool.
TEST_F(watching, snapshots_keep_no_policy_alive) {
  const metrics counts;
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      (void)counts.snapshot();
      std::this_thread::yield();
    }
  });
  for (int round = 1; round <= 50; ++round) {
    EXPECT_FALSE(counts.watch(builder().thread_pool({.threads = 1}).build()).submit(counted));
    ASSERT_EQ(ran.count(), round);
  }
  EXPECT_EQ(successes_of(counts, "test"), 50);
}

TEST_F(watching, threads_that_share_stripes_lose_nothing) {
  constexpr int threads = 70;  // more than there are ever stripes
  const metrics counts;
  const auto policies = watch_name(counts, "test");
  std::vector<std::jthread> callers;
  callers.reserve(threads);
  for (int index = 0; index != threads; ++index) {
    callers.push_back(in_thread([&] {
      for (int call = 0; call != 100; ++call) (void)policies.try_call(call % 4 == 0 ? failing : succeeding);
    }));
  }
  callers.clear();
  EXPECT_EQ(nonzero(counts, metric_type::counter),
            "calls_total success 5250\ncalls_total failure 1750\nfailed_attempts_total transient 1750\n");
  EXPECT_EQ(counts.snapshot().latencies.at(1).calls, 1750U);
}

TEST_F(watching, a_time_on_the_real_clock_lies_between_readings_inside_and_outside_the_call) {
  const metrics counts;
  const auto policies = watch_name(counts, "test");
  std::chrono::duration<double> inside{};
  const work sleeping = [&](context& ctx) {
    const time_point began = ctx.now();
    std::this_thread::sleep_for(5ms);
    inside = ctx.now() - began;
    return succeeding(ctx);
  };
  const time_point began = real_clock()->now();
  EXPECT_TRUE(policies.try_call(sleeping).ok());
  const std::chrono::duration<double> outside = real_clock()->now() - began;
  const double measured = counts.snapshot().latencies.at(0).total_seconds;
  EXPECT_GE(measured, inside.count() * 0.98);
  EXPECT_LE(measured, outside.count() * 1.02);
}

}  // namespace
}  // namespace seawall::test
