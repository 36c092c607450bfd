// An operator's hold on a breaker: forcing, resetting, observing, and hearing of transitions.

#include "support/breaker_behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(breaker_control, breaker_behaviour);

TEST_P(breaker_control, forced_open_outlasts_the_open_time_whenever_it_is_forced) {
  for (const duration forced_at : {0s, 2s, 10s, 50s}) {
    use(three_strikes());
    trip();
    advance_to(forced_at);
    breaker.force_open();
    advance_to(1000s);
    EXPECT_EQ(call_that(succeeds()), "circuit_open");
    EXPECT_TRUE(breaker.snapshot().forced);
    breaker.reset();
    EXPECT_EQ(call_that(succeeds()), "ok");
  }
}

TEST_P(breaker_control, a_probe_in_flight_does_not_undo_forcing) {
  trip();
  advance_to(10s);
  clock->call_after(1s, [&] { breaker.force_open(); });
  EXPECT_EQ(call_that(succeeds().after(2s)), "ok");
  advance_to(1000s);
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
}

TEST_P(breaker_control, forced_closed_admits_everything_and_counts_nothing) {
  trip();
  breaker.force_closed();
  EXPECT_EQ(repeat(50, guarded, fails()), 50);
  EXPECT_EQ(breaker.state(), circuit_state::closed);
  EXPECT_TRUE(breaker.snapshot().forced);
  breaker.reset();
  EXPECT_EQ(repeat(50, guarded, fails()), 3);
}

TEST_P(breaker_control, reset_empties_the_window_and_disowns_calls_in_flight) {
  repeat(2, guarded, fails());
  clock->call_after(1s, [&] { breaker.reset(); });
  call_that(fails().after(2s));
  EXPECT_EQ(repeat(50, guarded, fails()), 3);
}

TEST_P(breaker_control, observe_only_changes_state_but_rejects_nothing) {
  use({.trip = consecutive_failures{3}, .open_for = 10s, .observe_only = true});
  trip();
  EXPECT_EQ(repeat(5, guarded, succeeds()), 5);
  EXPECT_EQ(repeat(9, guarded, fails().after(1s)), 9);
  EXPECT_EQ(transitions(), "open");
  advance_to(10s);
  held_call probe = hold(guarded);
  EXPECT_EQ(call_that(fails()), "failed");
  probe.finish();
  EXPECT_EQ(transitions(), "open half_open closed");
  EXPECT_EQ(count_of(event_kind::rejected), 0);
}

TEST_P(breaker_control, on_transition_hears_each_change_once_whoever_caused_it) {
  std::string heard;
  circuit_breaker_options options = three_strikes();
  options.on_transition = [&](circuit_transition change) {
    heard.append(to_string(change.from)).append(">").append(to_string(change.to)).append(" ");
  };
  use(options);
  breaker.reset();
  trip();
  breaker.force_open();
  breaker.force_closed();
  breaker.reset();
  breaker.force_open();
  breaker.force_open();
  EXPECT_EQ(heard, "closed>open open>closed closed>open ");
  EXPECT_EQ(transitions(), "open");
}

TEST_P(breaker_control, pipelines_share_a_breaker_and_only_the_cause_reports_the_change) {
  const auto other = pipeline_builder("other").clock(clock).with(breaker).build();
  repeat(2, guarded, fails());
  repeat(1, other, fails());
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
  EXPECT_EQ(transitions(), "");
}

TEST_P(breaker_control, a_listener_may_read_the_state_make_a_call_and_reset) {
  for (const bool on_the_breaker : {true, false}) {
    std::string seen;
    const auto meddle = [&](circuit_transition change) {
      if (change.to != circuit_state::open) return;
      seen.append(to_string(breaker.state())).append(" ").append(call_that(succeeds()));
      breaker.reset();
    };
    circuit_breaker_options options = three_strikes();
    if (on_the_breaker) options.on_transition = meddle;
    use(options);
    const auto listener = [&](const event& told) {
      if (!on_the_breaker && told.kind == event_kind::circuit_changed) meddle(told.transition);
    };
    EXPECT_EQ(repeat(3, builder().on_event(listener).with(breaker).build(), fails()), 3);
    EXPECT_EQ(seen, "open circuit_open");
    EXPECT_EQ(call_that(succeeds()), "ok");
  }
}

TEST_P(breaker_control, a_listener_may_force_it_open_as_it_half_opens) {
  circuit_breaker_options options = three_strikes();
  options.on_transition = [&](circuit_transition change) {
    if (change.to == circuit_state::half_open) breaker.force_open();
  };
  use(options);
  trip();
  advance_to(10s);
  call_that(succeeds());
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
  EXPECT_TRUE(breaker.snapshot().forced);
}

TEST_P(breaker_control, forced_open_rejects_even_when_only_observing) {
  use({.observe_only = true});
  breaker.force_open();
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
}

TEST_P(breaker_control, a_reset_first_reports_the_opening_that_an_overdue_probe_caused) {
  std::string heard;
  circuit_breaker_options options = three_strikes();
  options.on_transition = [&](circuit_transition change) { heard.append(to_string(change.to)).append(" "); };
  use(options);
  trip();
  advance_to(10s);
  const held_call hung = hold(guarded);
  advance_to(70s);
  breaker.reset();
  EXPECT_EQ(heard, "open half_open open closed ");
}

}  // namespace
}  // namespace seawall::test
