// `exit` on each of the library's threads, and what happens while statics are being destroyed.
#include <atomic>

#include <seawall/health_check.hpp>

#include "scenario.hpp"

namespace seawall::test {
namespace {

int exits(context& /*ctx*/) {
  exit_now();
}

SCENARIO(exit_in_pool) {
  static const pooled policies = with_pool();
  policies.call(job(exits));
  REQUIRE(false);
}

// The outer pool's work is waiting for the thread that exits.
SCENARIO(exit_in_nested_pool) {
  static const pooled inner = with_pool();
  static const pooled outer = with_pool();
  outer.call(job([](context&) { return inner.call(job(exits)); }));
  REQUIRE(false);
}

SCENARIO(exit_on_timer_thread) {
  static const pooled policies = with_pool();
  static progress submitted;
  const job watched = [](context& ctx) -> int {
    const auto watchdog = ctx.on_cancel(exit_now);
    wait_for_ever();
  };
  const job calls = [watched](context&) -> int {
    submitted.await();
    const auto inner = pipeline_builder("inner").circuit_breaker().build();
    // On a busy machine the deadline may pass before the attempt starts.
    for (;;) static_cast<void>(inner.try_call(watched, {.deadline = real_clock()->now() + 50ms}));
  };
  REQUIRE(!policies.submit(calls));
  submitted.step();
  wait_for_ever();
}

SCENARIO(exit_in_probe) {
  static progress made;
  static const health_check check(circuit_breaker(),
                                  job([](context& ctx) { return made.await(), exits(ctx); }));
  made.step();
  wait_for_ever();
}

// The listener hears of the timeout on the timer thread, while the probe hangs.
SCENARIO(exit_in_health_listener) {
  static progress made;
  const job hangs = [](context&) -> int { wait_for_ever(); };
  static const health_check check(circuit_breaker(), hangs, {.timeout = 50ms, .on_event = [](const event&) {
                                                               made.await(), exit_now();
                                                             }});
  made.step();
  wait_for_ever();
}

std::atomic<int> threads_at_work{0};

/// Counts the calling thread until it has ended, which takes it a while.
void count_this_thread() {
  struct counted {
    counted() { ++threads_at_work; }
    ~counted() {
      std::this_thread::sleep_for(50ms);
      --threads_at_work;
    }
  };
  thread_local const counted until_it_ends;
}

/// Leaves `main` while the callback of a call that is its pool's last owner is still running.
void exit_after_call(const job& operation, duration patience) {
  static progress told;
  std::atexit([] { REQUIRE(threads_at_work == 0); });
  const on_done lingers = [](const outcome<int>&) {
    told.step();
    std::this_thread::sleep_for(20ms);
  };
  start_call<int>(with_pool(), operation, lingers, {.deadline = real_clock()->now() + patience});
  told.await();
}

SCENARIO(exit_after_async_call) {
  exit_after_call([](context&) { return count_this_thread(), 0; }, 1h);
}

SCENARIO(exit_after_async_timeout) {
  const job outlasts = [](context& ctx) {
    count_this_thread();
    std::this_thread::sleep_for(ctx.remaining() + 100ms);
    return 0;
  };
  exit_after_call(outlasts, 100ms);
}

void use_clock_pool_and_errors() {
  const job until_stopped = [](context& ctx) {
    const std::stop_token stop = ctx.stop_token();
    REQUIRE(eventually([&] { return stop.stop_requested(); }));
    return 0;
  };
  const pooled policies = with_pool();
  REQUIRE(policies.call(job(seven)) == 7);
  const outcome<int> late = policies.try_call(until_stopped, {.deadline = real_clock()->now() + 20ms});
  REQUIRE(late.rejection() && make_error_code(late.rejection()->code).message() == "timed_out");
}

// The handler is older than the library's statics, so it runs when they have been destroyed.
SCENARIO(build_in_static_destructor) {
  std::atexit(use_clock_pool_and_errors);
  use_clock_pool_and_errors();
}

}  // namespace
}  // namespace seawall::test
