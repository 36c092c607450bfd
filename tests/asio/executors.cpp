// Where and when the parts of a call run.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <thread>
#include <vector>

#include "fixture.hpp"
#include "support/threads.hpp"

namespace seawall::test {
namespace {

using asio_executors = on_asio;

TEST_F(asio_executors, the_handler_never_runs_inside_the_initiating_function) {
  await([&]() -> net::awaitable<void> {
    EXPECT_FALSE(start(policies(), answering).result);
    EXPECT_FALSE(start(policies(), answering, {.deadline = clock->now()}).result);
    co_return;
  });
  EXPECT_TRUE(callers[0].result);
  EXPECT_EQ(callers[1].code(), errc::timed_out);
}

TEST_F(asio_executors, a_manual_clock_times_the_backoff_and_the_executor_runs_what_follows) {
  std::vector<duration> starts;
  const caller& call = start(policies({.attempts = 3, .backoff = 1h}), [&](context& ctx) {
    starts.push_back(ctx.now().time_since_epoch());
    return third_time_lucky(ctx);
  });
  advance(1h - 1ns);
  clock->advance(1ns);
  EXPECT_EQ(starts.size(), 1U);
  settle();
  EXPECT_FALSE(io->stopped()) << "a call that waits is work";
  advance(1h);
  EXPECT_EQ(starts, (std::vector<duration>{0h, 1h, 2h}));
  EXPECT_TRUE(call.result);
  EXPECT_EQ(clock->pending_timers(), 0U);
}

TEST_F(asio_executors, an_early_exception_is_reported_early) {
  const caller& call = start(policies({.timeout = 1h, .real_time = true}), throwing);
  run();
  ASSERT_TRUE(call.result);
  EXPECT_THROW((void)call.result->value(), std::domain_error);
}

TEST_F(asio_executors, a_backoff_after_a_value_that_fails_at_once_has_its_timer) {
  const caller& call = start(policies({.attempts = 2, .backoff = 1ms, .timeout = 1h, .real_time = true}),
                             [](context& ctx) { return ctx.report(verdict::transient()), answering(ctx); });
  run();
  ASSERT_TRUE(call.result);
  EXPECT_EQ(call.result->attempts(), 2);
}

TEST_F(asio_executors, everything_runs_on_the_strand_of_a_context_with_many_threads) {
  const auto strand = net::make_strand(*io);
  executor = strand;
  int steps = 0;  // guarded by the strand alone
  const auto check = [&] {
    EXPECT_TRUE(strand.running_in_this_thread());
    ++steps;
  };
  const auto listen = [&](const event&) { check(); };
  const auto through =
      policies({.attempts = 3, .backoff = 1ms, .timeout = 1h, .real_time = true, .listener = listen});
  const async_work work = [&](context& ctx) -> net::awaitable<int> {
    check();
    co_await net::post(co_await net::this_coro::executor, net::use_awaitable);
    check();
    co_return co_await third_time_lucky(ctx);
  };
  constexpr int calls = 200;
  for (int index = 0; index < calls; ++index) start(through, work).when_done = check;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = in_thread([&] { io->run(); });
  }
  EXPECT_EQ(
      std::ranges::count_if(callers, [](const caller& call) { return call.result && call.result->ok(); }),
      calls);
  EXPECT_GE(steps, calls * 12);  // six in attempts, five events, and the handler
}

#ifdef __linux__
std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST_F(asio_executors, no_thread_is_started) {
  // In a new process, because another test may have started the real clock's timer thread.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto added_threads = [&] {
    const std::ptrdiff_t before = thread_count();
    const auto through = policies({.attempts = 2, .backoff = 1ms, .timeout = 5ms, .real_time = true});
    const async_work work = [](context& ctx) { return (void)ctx.stop_token(), hanging(ctx); };
    start(through, work);
    const caller& queued = start(through, work);
    run();
    return queued.code() == errc::timed_out ? static_cast<int>(thread_count() - before) : -1;
  };
  EXPECT_EXIT(std::_Exit(added_threads()), ::testing::ExitedWithCode(0), "");
}
#endif

TEST_F(asio_executors, a_permit_from_a_blocking_caller_resumes_the_call_on_its_executor) {
  const auto through = policies();
  progress inside;
  progress release;
  const blocking_work hold = [&](context&) { return inside.step(), release.await(), 0; };
  const std::jthread holder = in_thread([&] { (void)through.try_call(hold); });
  inside.await();

  std::thread::id ran_on;
  const caller& call =
      start(through, [&](context& ctx) { return ran_on = std::this_thread::get_id(), answering(ctx); });
  settle();
  EXPECT_EQ(limit.snapshot().queued, 1);
  release.step();
  run();
  EXPECT_TRUE(call.result);
  EXPECT_EQ(ran_on, std::this_thread::get_id());
}

TEST_F(asio_executors, blocking_work_runs_in_a_pool_while_the_loop_goes_on) {
  progress loop_ran;
  std::thread::id worked_on;
  std::thread::id completed_on;
  const thread_pool pool({.threads = 1});
  caller& call = start_blocking(pooled(pool), [&](context&) {
    worked_on = std::this_thread::get_id();
    loop_ran.await();
    return 7;
  });
  call.when_done = [&] { completed_on = std::this_thread::get_id(); };
  start(policies(), answering).when_done = [&] { loop_ran.step(); };
  run();
  ASSERT_TRUE(call.result);
  EXPECT_EQ(call.result->value(), 7);
  EXPECT_NE(worked_on, std::this_thread::get_id());
  EXPECT_EQ(completed_on, std::this_thread::get_id());
}

/// How far apart on the stack the calls of `note` have been.
class stack_gauge {
 public:
  void note() {
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    lowest_ = std::min(lowest_, here);
    highest_ = std::max(highest_, here);
  }

  [[nodiscard]] std::uintptr_t span() const { return highest_ - lowest_; }

 private:
  std::uintptr_t lowest_ = UINTPTR_MAX;
  std::uintptr_t highest_ = 0;
};

TEST_F(asio_executors, the_stack_stays_bounded_when_attempts_and_waiters_fail_at_once) {
  constexpr int many = 5'000;
  stack_gauge stack;
  const async_work work = [&](context& ctx) -> net::awaitable<int> {
    stack.note();
    ctx.report(verdict::transient());
    if (ctx.attempt() > many / 2) co_await net::post(executor, net::use_awaitable);
    co_return 0;
  };
  const caller& retried = start(policies({.attempts = many, .backoff = 0s}), work);
  const auto once = policies();
  for (int index = 0; index < many; ++index) start(once, work);
  run();
  ASSERT_TRUE(retried.result);
  EXPECT_EQ(retried.result->attempts(), many);
  EXPECT_TRUE(callers.back().result);
  EXPECT_LT(stack.span(), 64U * 1024);
}

}  // namespace
}  // namespace seawall::test
