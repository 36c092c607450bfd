// The real clock. These tests give lower bounds on time only, so a busy machine cannot fail them.

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stop_token>
#include <utility>

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

reply until_stopped(context& ctx) {
  progress stopped;
  const auto guard = ctx.on_cancel([&] { stopped.step(); });
  stopped.await();
  return {"stopped"};
}

TEST(real_time, is_the_steady_clock) {
  const auto before = std::chrono::steady_clock::now();
  const time_point reading = real_clock()->now();
  EXPECT_TRUE(before <= reading && reading <= std::chrono::steady_clock::now());
}

TEST(real_time, a_backoff_is_never_short) {
  const time_point start = real_clock()->now();
  EXPECT_EQ(pipeline_builder("test").retry({.backoff = constant(3ms)}).build().try_call(failing).attempts(),
            3);
  EXPECT_GE(real_clock()->now() - start, 6ms);
}

TEST(real_time, a_short_timeout_fires_while_a_long_one_is_pending) {
  const work inner = until_stopped;
  const work outer = [&](context& ctx) {
    const std::stop_token stop = ctx.stop_token();
    const time_point start = real_clock()->now();
    EXPECT_EQ(ending(pipeline_builder("inner").timeout(3ms).build().try_call(inner)), "timed_out");
    EXPECT_GE(real_clock()->now() - start, 3ms);
    return reply{stop.stop_requested() ? "stopped" : "ok"};
  };
  EXPECT_EQ(ending(pipeline_builder("outer").timeout(24h).build().try_call(outer)), "ok");
}

TEST(real_time, another_thread_ends_a_backoff_of_centuries) {
  std::stop_source source = new_stop_source();
  progress waiting;
  const auto policies = pipeline_builder("test")
                            .on_event([&](const event& told) {
                              if (told.kind == event_kind::retry_scheduled) waiting.step();
                            })
                            .retry({.backoff = constant(std::chrono::years(280))})
                            .build();
  const auto canceller = in_thread([&] { waiting.await(), source.request_stop(); });
  const auto result = policies.try_call(failing, {.stop = source.get_token()});
  EXPECT_EQ(ending(result), "cancelled");
  EXPECT_EQ(result.attempts(), 1);
}

TEST(real_time, a_breaker_admits_a_probe_once_its_open_time_has_passed) {
  const circuit_breaker breaker({.trip = consecutive_failures{1}, .open_for = 3ms});
  const time_point start = real_clock()->now();
  breaker.try_acquire().complete(verdict::transient());
  EXPECT_TRUE(eventually([&] { return static_cast<bool>(breaker.try_acquire()); }));
  EXPECT_GE(real_clock()->now() - start, 3ms);
}

#ifdef __linux__
int threads_in_process() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "Threads:";) {
  }
  int count = 0;
  status >> count;
  return count;
}

[[noreturn]] void report_thread_starts() {
  const auto policies = pipeline_builder("test").timeout(1h).build();
  const work reads_time = [](context& ctx) { return reply{std::to_string(ctx.timeout_ms())}; };
  const work asks = [](context& ctx) { return reply{ctx.stop_token().stop_requested() ? "stopped" : "ok"}; };
  int threads = threads_in_process();
  for (const work* operation : {&reads_time, &asks, &asks}) {
    policies.call(*operation);
    const int before = std::exchange(threads, threads_in_process());
    std::fputs(threads > before ? "more " : "same ", stderr);
  }
  std::_Exit(0);
}

// In a process of its own, where no other test has started the thread.
TEST(real_time, the_timer_thread_starts_once_and_only_for_a_stop_token) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(report_thread_starts(), ::testing::ExitedWithCode(0), "same more same");
}
#endif

}  // namespace
}  // namespace seawall::test
