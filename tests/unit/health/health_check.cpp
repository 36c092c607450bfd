// A health check with a blocking probe, which has a thread of its own; and its options.

#include "seawall/health_check.hpp"

#include <atomic>
#include <optional>
#include <system_error>

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

class blocking_probes : public unit {
 protected:
  [[nodiscard]] health_check_options one_strike() {
    return {.interval = 1s,
            .timeout = 300ms,
            .failures_to_open = 1,
            .successes_to_close = 1,
            .on_event = [this](const event& told) {
              if (told.kind == event_kind::circuit_changed) return;
              last = told;
              results.step();
            }};
  }

  /// Runs one round of a new check.
  template <class F>
  bool passes(F probe) {
    const int before = results.count();
    const health_check check(breaker, std::move(probe), one_strike());
    clock->advance(0s);
    results.await(before + 1);
    return check.snapshot().healthy;
  }

  circuit_breaker breaker{{}, clock};
  progress results;
  event last;
};

TEST_F(blocking_probes, are_judged_by_what_they_return) {
  EXPECT_TRUE(passes([] {}));
  EXPECT_TRUE(passes([owned = std::make_unique<bool>(true)] { return *owned; }));
  EXPECT_FALSE(passes([] { return false; }));
  EXPECT_FALSE(passes([] { return verdict::permanent(); }));
  EXPECT_TRUE(passes(succeeding));
  EXPECT_FALSE(passes(failing));
  EXPECT_FALSE(passes([](context& ctx) { ctx.report(verdict::transient()); }));
#ifdef __cpp_exceptions
  EXPECT_FALSE(passes([] { throw std::runtime_error("refused"); }));
  EXPECT_EQ(text_of(last.exception), "refused");
#endif
}

TEST_F(blocking_probes, do_not_fail_by_what_blames_nobody) {
  EXPECT_TRUE(passes([] { return verdict::again(); }));
  EXPECT_EQ(last.verdict, verdict_kind::again);
  EXPECT_TRUE(passes([] { return reply{"not found", verdict::ignored()}; }));
  EXPECT_TRUE(passes([](context& ctx) { return ctx.report(verdict::again()), false; }));
  EXPECT_EQ(last.kind, event_kind::call_failed);
}

TEST_F(blocking_probes, fail_when_a_deadline_of_their_own_passes) {
  const auto policies = builder().circuit_breaker().build();
  const work slow = [this](context& ctx) { return clock->advance(10ms), succeeding(ctx); };
  EXPECT_FALSE(passes([&] { return policies.try_call(slow, {.deadline = clock->now() + 10ms}); }));
}

TEST_F(blocking_probes, may_go_through_the_breaker_that_they_check) {
  const auto policies = builder().with(breaker).build();
  std::atomic<bool> up{false};
  const auto probe = [&] { return policies.try_call(up ? succeeding : failing); };
  const health_check check(breaker, probe, one_strike());
  const auto next_round = [&] {
    const int before = results.count();
    clock->step();
    results.await(before + 1);
    ASSERT_TRUE(eventually([&] { return clock->pending_timers() == 1; }));
  };
  next_round();
  EXPECT_TRUE(breaker.snapshot().unhealthy);
  up = true;
  for (int round = 0; round < 6; ++round) next_round();
  EXPECT_EQ(breaker.state(), circuit_state::closed);
  EXPECT_TRUE(check.snapshot().healthy);
}

// The test's thread fires the clock's timers, so it would hang here if the probe ran there.
TEST_F(blocking_probes, that_hang_fail_at_the_timeout_and_are_not_doubled) {
  progress started;
  progress released;
  const auto probe = [&] {
    started.step();
    released.await();
  };
  const health_check check(breaker, probe, one_strike());
  clock->advance(0s);
  started.await();
  clock->advance(300ms - 1ns);
  EXPECT_EQ(breaker.state(), circuit_state::closed);
  clock->advance(1ns);
  EXPECT_EQ(breaker.state(), circuit_state::open);

  clock->advance(10s);
  EXPECT_EQ(check.snapshot().failures, 11);
  EXPECT_EQ(last.code, errc::timed_out);
  EXPECT_EQ(started.count(), 1);

  released.step();
  EXPECT_TRUE(eventually([&] {
    const int before = results.count();
    if (check.snapshot().successes == 0 && clock->step())
      (void)eventually([&] { return results.count() > before; });
    return breaker.state() == circuit_state::closed;
  }));
}

TEST_F(blocking_probes, are_stopped_and_awaited_by_the_destructor) {
  progress started;
  bool returned = false;
  {
    const health_check check(breaker, [&](context& ctx) {
      progress stopped;
      const auto guard = ctx.on_cancel([&] { stopped.step(); });
      started.step();
      stopped.await();
      returned = true;
    });
    clock->advance(0s);
    started.await();
  }
  EXPECT_TRUE(returned);
  EXPECT_EQ(clock->pending_timers(), 0U);
}

TEST_F(blocking_probes, may_destroy_their_own_check) {
  progress destroyed;
  std::optional<health_check> check;
  check.emplace(breaker, [&] {
    check.reset();
    destroyed.step();
  });
  clock->advance(0s);
  destroyed.await();
  EXPECT_TRUE(eventually([&] { return clock->pending_timers() == 0; }));
}

TEST_F(blocking_probes, can_be_replaced_at_any_moment_on_the_real_clock) {
  const circuit_breaker real({.open_for = 0s});
  const auto flapping = [up = false]() mutable { return up = !up; };
  health_check_options options = one_strike();
  options.interval = 1ms;
  options.on_event = [&](const event& /*told*/) { results.step(); };
  {
    health_check check(real, flapping, options);
    for (int round = 0; round < 60; ++round) {
      results.await(results.count() + round % 4);
      check = health_check(real, flapping, options);
    }
  }
  EXPECT_TRUE(real.try_acquire()) << "no hold is left";
}

TEST_F(blocking_probes, have_checked_options) {
  const auto refused = [&](const health_check_options& options, const std::string& message) {
    expect_raises([&] { (void)health_check(breaker, succeeding, options); },
                  "seawall: health_check." + message);
  };
  refused({.interval = 999us}, "interval is 999us; allowed: 1ms or more");
  refused({.timeout = 0s}, "timeout is 0s; allowed: 1ns or more");
  refused({.failures_to_open = 0}, "failures_to_open is 0; allowed: 1 or more");
  refused({.successes_to_close = 0}, "successes_to_close is 0; allowed: 1 or more");
  refused({.name = std::string(257, 'x')}, "name is 257 bytes; allowed: 0 to 256 bytes");
  expect_raises([&] { (void)health_check(breaker, work()); },
                "seawall: health_check.probe is null; allowed: not null");
}

}  // namespace
}  // namespace seawall::test
