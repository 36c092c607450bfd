// A health check opens and closes a breaker, as the calls of either driver see it. Its probes are in callback
// form here, so all runs on one thread. Blocking ones are in unit/pipeline/health_check.cpp.

#include "seawall/health_check.hpp"

#include <optional>

#include "support/breaker_behaviour.hpp"

namespace seawall::test {
namespace {

class checked_breaker : public breaker_behaviour {
 protected:
  /// Probes every second from now, opens after 2 failures and closes after 2 passes.
  void start_check(health_check_options options = {.interval = 1s, .timeout = 300ms, .failures_to_open = 2}) {
    if (!options.on_event) options.on_event = [this](const event& told) { events.push_back(told); };
    const auto probe = [this](context& ctx, const completion<bool>& done) {
      if (reported) ctx.report(*reported);
      probes.push_back(now());
      done.on_cancel([this] { cancellations.push_back(now()); });
      if (up) return done(*up);
      unanswered = done;
    };
    check.emplace(breaker, probe, options);
  }

  void answer(bool passed) { (*std::exchange(unanswered, std::nullopt))(passed); }

  std::optional<bool> up = true;  ///< what probes say; if nothing, they hang
  std::optional<verdict> reported;
  times probes;
  times cancellations;
  std::optional<completion<bool>> unanswered;
  std::optional<health_check> check;
};

SEAWALL_BEHAVIOUR_SUITE(health_checks, checked_breaker);

TEST_P(health_checks, open_and_close_the_breaker_without_a_call) {
  up = false;
  start_check();
  EXPECT_TRUE(probes.empty());
  advance_to(1s - 1ns);
  EXPECT_EQ(breaker.state(), circuit_state::closed);
  advance_to(1s);
  EXPECT_EQ(breaker.state(), circuit_state::open);
  EXPECT_TRUE(breaker.snapshot().unhealthy);
  EXPECT_FALSE(breaker.snapshot().forced);
  EXPECT_FALSE(check->snapshot().healthy);

  up = true;
  advance_to(3s - 1ns);
  EXPECT_EQ(breaker.state(), circuit_state::open);
  advance_to(3s);
  EXPECT_EQ(trace(), "call_failed call_failed circuit_changed call_succeeded call_succeeded circuit_changed");
  EXPECT_EQ(events.back().pipeline, "health_check");
  EXPECT_EQ(probes, (times{0s, 1s, 2s, 3s}));
  EXPECT_EQ(call_that(succeeds()), "ok");
  const health_check_snapshot seen = check->snapshot();
  EXPECT_TRUE(seen.healthy && seen.successes == 2 && seen.failures == 2);
}

TEST_P(health_checks, count_only_results_in_a_row) {
  start_check();
  for (const bool passes : {false, true, false, true, false, false, true, false, true}) {
    up = passes;
    clock->step();
  }
  EXPECT_EQ(transitions(), "open");
  EXPECT_EQ(events[6].kind, event_kind::circuit_changed);
}

TEST_P(health_checks, spend_no_call_as_a_probe_while_the_dependency_is_down) {
  trip();
  up = false;
  start_check();
  for (const duration moment : {10s, 11s, 500s}) {
    advance_to(moment);
    EXPECT_EQ(call_that(succeeds()), "circuit_open");
  }
  EXPECT_EQ(transitions(), "open");
}

TEST_P(health_checks, outrank_a_call_that_is_already_a_probe) {
  trip();
  advance_to(10s);
  up = false;
  start_check();
  EXPECT_EQ(call_that(succeeds().after(2s)), "ok");
  EXPECT_EQ(transitions(), "open half_open open");
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
}

TEST_P(health_checks, close_a_breaker_that_calls_tripped_only_on_probes_begun_since) {
  start_check();
  advance_to(4500ms);
  up.reset();
  advance_to(5100ms);
  trip();
  up = true;
  answer(true);
  advance_to(7100ms - 1ns);
  EXPECT_EQ(breaker.state(), circuit_state::open);
  advance_to(7100ms);
  EXPECT_EQ(transitions(), "open closed");
}

TEST_P(health_checks, leave_the_window_of_a_closed_breaker_alone) {
  start_check();
  repeat(2, guarded, fails());
  advance_to(10s);
  EXPECT_EQ(breaker.snapshot().failures, 2);
}

TEST_P(health_checks, never_override_an_operator) {
  start_check();
  breaker.force_open();
  advance_to(20s);
  EXPECT_EQ(call_that(succeeds()), "circuit_open");

  breaker.force_closed();
  up = false;
  advance_to(40s);
  EXPECT_EQ(call_that(succeeds()), "ok");

  breaker.reset();
  EXPECT_EQ(call_that(succeeds()), "ok");
  advance_to(41s);
  EXPECT_EQ(call_that(succeeds()), "circuit_open");

  breaker.force_open();
  check.reset();
  EXPECT_TRUE(breaker.snapshot().forced);
}

TEST_P(health_checks, let_calls_through_a_breaker_that_only_observes) {
  use({.observe_only = true});
  up = false;
  start_check();
  advance_to(1s);
  EXPECT_EQ(breaker.state(), circuit_state::open);
  EXPECT_EQ(call_that(succeeds()), "ok");
}

TEST_P(health_checks, fail_a_hung_probe_at_its_timeout_and_in_each_round_that_it_misses) {
  up.reset();
  start_check();
  advance_to(300ms - 1ns);
  EXPECT_EQ(trace(), "");
  advance_to(300ms);
  ASSERT_EQ(trace(), "call_failed");
  EXPECT_EQ(events[0].code, errc::timed_out);
  EXPECT_EQ(cancellations, times{300ms});

  advance_to(1300ms);
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
  up = true;
  answer(true);
  EXPECT_EQ(check->snapshot().successes, 0) << "a late answer is no pass";
  advance_to(3300ms);
  EXPECT_EQ(probes, (times{0s, 2300ms, 3300ms}));
  EXPECT_EQ(call_that(succeeds()), "ok");
}

TEST_P(health_checks, leave_the_breaker_to_its_calls_once_a_probe_has_hung_for_a_minute) {
  up.reset();
  start_check();
  advance_to(61300ms - 1ns);
  EXPECT_TRUE(breaker.snapshot().unhealthy);
  expect_probe_at(71300ms, succeeds());
  advance_to(5min);
  EXPECT_EQ(call_that(succeeds()), "ok");
  EXPECT_EQ(probes, times{0s});
  EXPECT_FALSE(check->snapshot().healthy);

  up = false;
  answer(true);
  advance_to(301s);
  EXPECT_TRUE(breaker.snapshot().unhealthy);
}

TEST_P(health_checks, count_only_results_that_pass_or_blame_the_dependency) {
  for (const verdict neither : {verdict::ignored(), verdict::again()}) {
    use(three_strikes());
    reported = neither;
    start_check();
    advance_to(20s);
    EXPECT_EQ(breaker.state(), circuit_state::closed);
    EXPECT_EQ(events.back().verdict, neither.kind());
    const health_check_snapshot seen = check->snapshot();
    EXPECT_TRUE(seen.healthy && seen.successes == 0 && seen.failures == 0);

    for (const verdict next : {verdict::not_sent(), neither, verdict::permanent()}) {
      reported = next;
      clock->step();
    }
    EXPECT_TRUE(breaker.snapshot().unhealthy);

    restart();
    reported = neither;
    expect_probe_at(11s, succeeds());
  }
}

TEST_P(health_checks, fail_a_probe_that_drops_its_completion) {
  up.reset();
  start_check({.failures_to_open = 1});
  advance_to(10ms);
  unanswered.reset();
  EXPECT_EQ(events.at(0).code, errc::dropped);
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
}

TEST_P(health_checks, when_destroyed_cancel_the_probe_and_leave_the_breaker_to_its_calls) {
  up = false;
  start_check();
  advance_to(30s);
  up.reset();
  advance_to(31100ms);
  check.reset();
  EXPECT_EQ(cancellations, times{31100ms});
  EXPECT_EQ(clock->pending_timers(), 0U);

  restart();
  answer(true);
  EXPECT_EQ(trace(), "");
  expect_probe_at(10s, succeeds());
  EXPECT_EQ(probes.size(), 32U);
}

TEST_P(health_checks, may_be_destroyed_by_a_listener) {
  for (const event_kind last : {event_kind::call_failed, event_kind::circuit_changed}) {
    use(three_strikes());
    up = false;
    const auto destroy = [&](const event& told) {
      if (told.kind == last) check.reset();
    };
    start_check({.failures_to_open = 1, .on_event = destroy});
    advance_to(10s);
    EXPECT_FALSE(check);
    EXPECT_EQ(clock->pending_timers(), 0U);
    EXPECT_EQ(call_that(succeeds()), "ok");
  }
}

TEST_P(health_checks, go_on_when_a_listener_resets_the_breaker) {
  up = false;
  start_check({.failures_to_open = 1, .on_event = [&](const event& /*told*/) { breaker.reset(); }});
  advance_to(5s);
  EXPECT_EQ(probes, (times{0s, 5s}));
  EXPECT_EQ(call_that(succeeds()), "ok");
}

}  // namespace
}  // namespace seawall::test
