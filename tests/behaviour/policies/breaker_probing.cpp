// How an open breaker finds its way back: probes, their expiry, growth, and results that come too late.

#include <functional>

#include "support/breaker_behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(breaker_probing, breaker_behaviour);

TEST_P(breaker_probing, admits_a_probe_from_exactly_open_for) {
  for (const duration open_for : times{1ns, 999us, 10s, 24h * 365}) {
    clock->advance(1234567ns);
    use({.trip = consecutive_failures{3}, .open_for = open_for});
    trip();
    expect_probe_at(open_for, fails());
    expect_probe_at(2 * open_for, succeeds());
    EXPECT_EQ(transitions(), "open half_open open half_open closed");
  }
}

TEST_P(breaker_probing, a_rejection_says_how_long_is_left_and_does_not_prolong_it) {
  trip();
  for (const duration moment : times{0s, 4s, 10s - 1ns}) {
    advance_to(moment);
    const auto result = try_call(guarded, succeeds());
    EXPECT_EQ(result.rejection(), (rejection{errc::circuit_open, 10s - moment}));
    EXPECT_EQ(breaker.snapshot().retry_after, 10s - moment);
    EXPECT_FALSE(result.maybe_applied());
  }
}

TEST_P(breaker_probing, an_endless_open_time_does_not_wrap_round) {
  clock->advance(1h);
  use({.trip = consecutive_failures{1}, .open_for = std::chrono::hours::max()});
  trip();
  clock->advance(std::chrono::years(200));
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
}

TEST_P(breaker_probing, stays_open_until_a_call_probes) {
  trip();
  advance_to(1h);
  EXPECT_EQ(breaker.state(), circuit_state::open);
  const held_call probe = hold(guarded);
  EXPECT_EQ(breaker.state(), circuit_state::half_open);
}

TEST_P(breaker_probing, every_way_out_returns_the_probe_slot) {
  const auto crowded = builder().with(breaker).bulkhead({.max_concurrent = 1}).build();
  const held_call occupant = hold(crowded);
  trip();
  advance_to(10s);
  EXPECT_EQ(call_that(fails(verdict::ignored())), "failed");
  EXPECT_EQ(ending(try_call(guarded, fails().after(2s), {.stop = cancelled_after(1s)})), "cancelled");
  EXPECT_EQ(ending(try_call(crowded, succeeds())), "bulkhead_full");
  EXPECT_EQ(ending(try_call(guarded, succeeds(), {.deadline = at(now())})), "timed_out");
  EXPECT_TRUE(breaker.try_acquire());
  EXPECT_EQ(breaker.state(), circuit_state::half_open);
  EXPECT_EQ(call_that(succeeds()), "ok");
  EXPECT_EQ(transitions(), "open half_open closed");
}

TEST_P(breaker_probing, admits_only_half_open_probes_at_once) {
  for (const int slots : {1, 2, 7, 70}) {
    use({.trip = consecutive_failures{1}, .half_open_probes = slots, .successes_to_close = 1000});
    trip();
    advance_to(5s);
    int deepest = 0;
    std::function<step(context&)> calls_again = [&](context&) {
      deepest = std::max(deepest, breaker.snapshot().probes);
      call_that(calls_again);
      return succeeds();
    };
    for (int round = 1; round <= 2; ++round) {
      call_that(calls_again);
      EXPECT_EQ(deepest, slots);
      EXPECT_EQ(count_of(event_kind::rejected), round);
    }
    EXPECT_EQ(transitions(), "open half_open");
  }
}

TEST_P(breaker_probing, sparse_successes_close_it_with_an_empty_window) {
  for (const int needed : {1, 3, 12}) {
    for (const failure_rate& rule : {failure_rate{0.5, 1s, 10}, {0.5, 1h, 10}, {0.5, last_calls{10}, 10}}) {
      use({.trip = rule, .open_for = 10s, .successes_to_close = needed});
      trip();
      for (int probe = 0; probe < needed; ++probe) {
        EXPECT_NE(breaker.state(), circuit_state::closed);
        advance_to(10s + probe * 5s);
        call_that(succeeds());
      }
      EXPECT_EQ(transitions(), "open half_open closed");
      EXPECT_EQ(breaker.snapshot().calls, 0);
      EXPECT_EQ(repeat(20, guarded, fails()), 10);
    }
  }
}

TEST_P(breaker_probing, a_failed_probe_forgets_earlier_successes) {
  use({.trip = consecutive_failures{3}, .open_for = 10s, .successes_to_close = 3});
  trip();
  advance_to(10s);
  repeat(2, guarded, succeeds());
  call_that(fails(verdict::permanent()).after(1s));
  expect_probe_at(21s, succeeds());
  call_that(succeeds());
  EXPECT_EQ(breaker.state(), circuit_state::half_open);
}

TEST_P(breaker_probing, a_slow_probe_has_failed) {
  use({.trip = consecutive_failures{3}, .open_for = 10s, .slow = slow_calls{.slower_than = 1s}});
  trip();
  expect_probe_at(10s, succeeds().after(2s));
  expect_probe_at(22s, succeeds().after(1s));
  EXPECT_EQ(breaker.state(), circuit_state::closed);
}

TEST_P(breaker_probing, a_hung_probe_has_failed_at_the_moment_of_its_timeout) {
  for (const duration limit : times{1ms, 7s, 60s}) {
    circuit_breaker_options options = three_strikes();
    if (limit != 60s) options.probe_timeout = limit;
    use(options);
    trip();
    advance_to(10s);
    held_call hung = hold(guarded);
    advance_to(10s + limit - 1ns);
    EXPECT_EQ(breaker.state(), circuit_state::half_open);
    clock->advance(1ns);
    EXPECT_EQ(breaker.state(), circuit_state::open);
    expect_probe_at(20s + limit, succeeds());
    hung.finish(fails());
    EXPECT_EQ(transitions(), "open half_open open half_open closed");
  }
}

TEST_P(breaker_probing, an_overdue_probes_success_does_not_close_it) {
  trip();
  expect_probe_at(10s, succeeds().after(65s));
  expect_probe_at(80s, succeeds());
}

TEST_P(breaker_probing, the_open_time_grows_to_its_cap_and_starts_afresh_on_closing) {
  use({.trip = consecutive_failures{1},
       .open_for = 2s,
       .growth = open_time_growth{.factor = 3, .cap = 1min}});
  trip();
  for (const duration open_for : {2s, 6s, 18s, 54s}) expect_probe_at(now() + open_for, fails());
  for (int round = 0; round < 5000; ++round) expect_probe_at(now() + 1min, fails());
  expect_probe_at(now() + 1min, succeeds());
  trip();
  expect_probe_at(now() + 2s, succeeds());
}

TEST_P(breaker_probing, stragglers_do_not_prolong_the_open_time) {
  for (const step& straggle : {fails(), succeeds()}) {
    use(three_strikes());
    held_call calls[] = {hold(guarded), hold(guarded), hold(guarded), hold(guarded), hold(guarded)};
    advance_to(1s);
    for (const int early : {0, 1, 2}) calls[early].finish(fails());
    advance_to(4s);
    calls[3].finish(straggle);
    advance_to(9s);
    calls[4].finish(straggle);
    EXPECT_EQ(transitions(), "open");
    expect_probe_at(11s, succeeds());
  }
}

TEST_P(breaker_probing, a_call_from_before_the_trip_is_not_taken_for_the_probe) {
  for (const step& straggle : {fails(), succeeds(), fails(verdict::ignored())}) {
    use(three_strikes());
    held_call old = hold(guarded);
    trip();
    advance_to(10s);
    const held_call probe = hold(guarded);
    old.finish(straggle);
    EXPECT_EQ(call_that(succeeds()), "circuit_open");
    EXPECT_EQ(transitions(), "open half_open");
  }
}

TEST_P(breaker_probing, a_call_from_before_the_trip_is_not_counted_after_closing) {
  using rule = decltype(circuit_breaker_options::trip);
  for (const rule& trips : {rule(consecutive_failures{1}), rule(failure_rate{1, last_calls{1}, 1}),
                            rule(failure_rate{1, 1h, 1})}) {
    use({.trip = trips, .open_for = 10s});
    held_call old = hold(guarded);
    trip();
    expect_probe_at(10s, succeeds());
    old.finish(fails());
    EXPECT_EQ(breaker.snapshot().calls, 0);
    EXPECT_EQ(breaker.state(), circuit_state::closed);
  }
}

TEST_P(breaker_probing, a_probe_from_an_earlier_round_neither_decides_nor_frees_a_slot) {
  use({.trip = consecutive_failures{3}, .open_for = 10s, .half_open_probes = 2});
  trip();
  advance_to(10s);
  held_call old = hold(guarded);
  call_that(fails());
  advance_to(20s);
  const held_call probes[] = {hold(guarded), hold(guarded)};
  EXPECT_TRUE(probes[1].admitted());
  old.finish(succeeds());
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
  EXPECT_EQ(breaker.state(), circuit_state::half_open);
}

}  // namespace
}  // namespace seawall::test
