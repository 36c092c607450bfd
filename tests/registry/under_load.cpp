// Reloads on one thread while others call, list and force: on the real clock, and meant for ThreadSanitizer.

#include <atomic>
#include <cstddef>
#include <limits>
#include <system_error>

#include "registry/fixture.hpp"
#include "support/threads.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#include <pthread.h>
#endif

namespace seawall::test {
namespace {

/// None of these refuses a call: the breakers only observe, and whatever has a limit has a queue.
configuration nth_configuration(int number) {
  const int small = 1 + number % 3;
  circuit_breaker_options breaker{.trip = consecutive_failures{small},
                                  .open_for = 0s,
                                  .half_open_probes = small,
                                  .observe_only = true,
                                  .on_transition = [](circuit_transition) {}};
  if (number % 4 == 1) breaker.trip = failure_rate{.window = last_calls{1 + number * 37 % 900}};
  if (number % 4 == 2) breaker.trip = failure_rate{.window = small * 1s};
  if (number % 5 == 0) breaker.slow = slow_calls{1h};
  policy_list policies{timeout_options{1h},
                       policy_config(retry_options{.backoff = constant(0s)})
                           .with_budget(retry_budget_options{.ratio = 1.0 + small}),
                       use_shared{"breaker"},
                       policy_config::per_key<bulkhead>({small, 8}, {.max_keys = 4 + number / 8 % 2}),
                       rate_limit_options{.permits = 1e6 * small, .burst = small, .max_wait = 1h},
                       throttle_options{.window = small * 1s, .min_pass_rate = 1},
                       adaptive_limit_options{.min_limit = 10 + small, .min_calls = small},
                       bulkhead_options{small, 8}};
  if (number % 2 == 0) policies.erase(policies.begin());
  if (number % 3 == 0) std::swap(policies.back(), policies[policies.size() - 3]);
  return {
      .pipelines = {{"test", policies}, {"pooled", {use_shared{"breaker"}, thread_pool_options{small, 8}}}},
      .shared = {{"breaker", breaker}}};
}

TEST(under_load, no_call_and_no_permit_is_lost) {
  const metrics counts;
  const registry pipelines(nth_configuration(0), {.metrics = counts});
  const configured_pipeline<> plain = pipelines.get("test");
  const configured_pipeline<> pooled = pipelines.get("pooled", {.thread_pool = true});
  std::atomic<bool> done = false;
  std::atomic<int> lost = 0;
  progress rounds;
  const work sometimes_fails = [&](context& ctx) {
    return rounds.count() % 3 == 0 ? failing(ctx) : succeeding(ctx);
  };
  const auto caller = [&] {
    while (!done) {
      if (!plain.try_call(sometimes_fails).has_value() || !pooled.try_call(sometimes_fails).has_value())
        ++lost;
      progress answered;
      start_call<reply>(
          plain, [](context&, const completion<reply>& finish) { finish(reply{}); },
          [&](const outcome<reply>& result) { lost += result.ok() ? 0 : 1, answered.step(); });
      answered.await();
      rounds.step();
    }
  };
  {
    const std::jthread first = in_thread(caller);
    const std::jthread second = in_thread(caller);
    const std::jthread watcher = in_thread([&] {
      while (!done) {
        std::this_thread::yield();
        if (pipelines.list().size() != 2 || counts.snapshot().series.empty()) ++lost;
        pipelines.find<circuit_breaker>("breaker")->reset();
      }
    });
    for (int number = 1; number <= 200; ++number) {
      pipelines.reload(nth_configuration(number));
      rounds.await(rounds.count() + 1);
    }
    done = true;
  }
  EXPECT_EQ(lost, 0);
  EXPECT_EQ(pipelines.find<bulkhead>("test")->snapshot().in_use, 0);
  EXPECT_EQ(pipelines.find<adaptive_limiter>("test")->snapshot().in_use, 0);
  EXPECT_EQ(pipelines.find<thread_pool>("pooled")->snapshot().in_use, 0);
}

// A sanitizer has an allocator and threads of its own, which these do not reach.
#if defined(__GLIBC__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__clang__)
TEST(under_load, reloads_leave_no_memory_behind) {
  const registry pipelines(nth_configuration(0), {.metrics = metrics()});
  const configured_pipeline<> plain = pipelines.get("test");
  const auto heap_after = [&](int reloads) {
    for (int number = 0; number < reloads; ++number) {
      pipelines.reload(nth_configuration(number));
      EXPECT_TRUE(pipelines.get("test").try_call(succeeding).ok());
      EXPECT_TRUE(plain.try_call(succeeding).ok());
    }
    return mallinfo2().uordblks;
  };
  const std::size_t warm = heap_after(300);
  EXPECT_LT(heap_after(2100), warm + std::size_t{2100} * 16);  // half the smallest allocation for each
}

#ifdef __cpp_exceptions
TEST(under_load, a_reload_that_cannot_start_a_thread_is_undone) {
  const registry pipelines(only({bulkhead_options{3}, thread_pool_options{1}}));
  const configured_pipeline<> pooled = pipelines.get("test", {.thread_pool = true});
  const std::string before = to_string(pipelines.list().at(0));

  pthread_attr_t usual;
  pthread_attr_t impossible;
  ASSERT_EQ(pthread_getattr_default_np(&usual), 0);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, std::numeric_limits<std::size_t>::max() / 4 * 3);
  ASSERT_EQ(pthread_setattr_default_np(&impossible), 0);
  const configuration larger = only({attempts(2), bulkhead_options{9}, thread_pool_options{3}});
  EXPECT_THROW(pipelines.reload(larger), std::system_error);
  pthread_setattr_default_np(&usual);

  EXPECT_EQ(to_string(pipelines.list().at(0)), before);
  EXPECT_EQ(pooled.try_call(failing).attempts(), 1);
  pipelines.reload(larger);
  progress started;
  const work meets_the_others = [&](context& ctx) {
    return started.step(), started.await(3), succeeding(ctx);
  };
  for (int call = 0; call < 3; ++call) EXPECT_FALSE(pooled.submit(meets_the_others));
  pipelines.find<thread_pool>("test")->shutdown();
}
#endif
#endif

}  // namespace
}  // namespace seawall::test
