// Reconfiguration that needs real threads, and bad options.

#include "support/pool_fixture.hpp"

namespace seawall::test {
namespace {

class resized_pools : public pool_fixture {
 protected:
  const pipeline<thread_pool> pooled = builder().with(pool).build();
};

TEST_F(resized_pools, start_queued_work_when_they_grow) {
  occupy_pool();
  EXPECT_FALSE(pooled.submit(stuck_after(0s)));
  EXPECT_FALSE(pooled.submit(stuck_after(0s)));
  pool.reconfigure({.threads = 3});
  started.await(3);
  EXPECT_EQ(pool.snapshot().in_use, 3);
  EXPECT_EQ(pool.snapshot().threads, 3);
  EXPECT_EQ(pooled.submit(counted), rejection{errc::bulkhead_full});
}

TEST_F(resized_pools, finish_accepted_work_and_then_run_no_more_at_once_than_the_new_size) {
  pool.reconfigure({.threads = 3, .max_queued = 2});
  for (int call = 0; call < 3; ++call) EXPECT_FALSE(pooled.submit(stuck_after(0s)));
  started.await(3);
  progress last_release;
  const work waiting = [&](context& ctx) { return started.step(), last_release.await(), counted(ctx); };
  for (int call = 0; call < 2; ++call) EXPECT_FALSE(pooled.submit(waiting));

  pool.reconfigure({.threads = 1});
  EXPECT_EQ(pool.snapshot().in_use, 3);
  EXPECT_EQ(pooled.submit(counted), rejection{errc::bulkhead_full});
  release.step();
  started.await(4);
  EXPECT_EQ(pool.snapshot().in_use, 1);
  EXPECT_EQ(pool.snapshot().queued, 1);
  last_release.step();
  pool.shutdown();
  EXPECT_EQ(ran.count(), 2);
}

TEST_F(resized_pools, lose_no_work_while_their_own_work_resizes_them) {
  for (int round = 0; round < 100; ++round) {
    const work resizing = [&](context& ctx) {
      pool.reconfigure({.threads = 1 + round % 4, .max_queued = 2});
      return counted(ctx);
    };
    EXPECT_EQ(ending(pooled.try_call(resizing)), "ok");
  }
  EXPECT_EQ(ran.count(), 100);
}

TEST_F(resized_pools, stay_shut_down) {
  pool.shutdown();
  pool.reconfigure({.threads = 2});
  EXPECT_EQ(pooled.submit(counted), rejection{errc::shut_down});
}

using bad_reconfigurations = pool_fixture;

TEST_F(bad_reconfigurations, name_the_field_and_change_nothing) {
  const circuit_breaker breaker({.trip = consecutive_failures{2}}, clock);
  breaker.try_acquire().complete(verdict::transient());
  expect_raises([&] { breaker.reconfigure({.half_open_probes = 0}); },
                "seawall: circuit_breaker.half_open_probes is 0; allowed: 1 to 1000");
  breaker.try_acquire().complete(verdict::transient());
  EXPECT_EQ(breaker.state(), circuit_state::open);

  const bulkhead permits({.max_concurrent = 3});
  expect_raises([&] { permits.reconfigure({.max_concurrent = 9, .max_wait = -1s}); },
                "seawall: bulkhead.max_wait is -1s; allowed: 0s or more");
  EXPECT_EQ(permits.snapshot().max_concurrent, 3);

  const rate_limiter rate({.permits = 1, .burst = 3}, clock);
  expect_raises([&] { rate.reconfigure({.permits = 1, .max_wait = -1s}); },
                "seawall: rate_limit.max_wait is -1s; allowed: 0s to 31556952s");
  EXPECT_EQ(rate.snapshot().available, 3);

  const retry_budget budget({}, clock);
  expect_raises([&] { budget.reconfigure({.recent_calls = 0, .min_per_second = 0}); },
                "seawall: retry_budget.recent_calls is 0; allowed: 1 or more");
  EXPECT_EQ(budget.snapshot().available, 5);

  const adaptive_limiter adaptive({}, clock);
  expect_raises([&] { adaptive.reconfigure({.initial_limit = 5, .max_limit = 5, .tolerance = 3}); },
                "seawall: adaptive_limit.tolerance is 3; allowed: 1.1 to 1.9");
  EXPECT_EQ(adaptive.snapshot().limit, 20);

  expect_raises([&] { throttler({}, clock).reconfigure({.window = 0s}); },
                "seawall: throttle.window is 0s; allowed: 100ms or more");

  expect_raises([&] { pool.reconfigure({.threads = 2, .max_queued = -1}); },
                "seawall: thread_pool.max_queued is -1; allowed: 0 or more");
  EXPECT_EQ(pool.snapshot().threads, 1);
}

}  // namespace
}  // namespace seawall::test
