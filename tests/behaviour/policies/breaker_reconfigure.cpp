// Changing a breaker's options while it is in use.

#include <memory>
#include <utility>
#include <vector>

#include "support/breaker_behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(breaker_reconfiguring, breaker_behaviour);

/// Each opens at the third failure, and no sooner.
std::vector<circuit_breaker_options> every_window() {
  return {{.trip = consecutive_failures{3}},
          {.trip = failure_rate{.window = last_calls{3}}},
          {.trip = failure_rate{.window = last_calls{5000}, .min_calls = 3}},
          {.trip = failure_rate{.window = 1s, .min_calls = 3}},
          {.trip = failure_rate{.window = 1h, .min_calls = 3}}};
}

TEST_P(breaker_reconfiguring, an_open_breaker_stays_open_for_the_new_time_from_when_it_opened) {
  for (circuit_breaker_options options : every_window()) {
    use(three_strikes());
    trip();
    advance_to(4s);
    options.open_for = 30s;
    breaker.reconfigure(options);
    expect_probe_at(30s, succeeds());
    EXPECT_EQ(transitions(), "open half_open closed");
    EXPECT_EQ(repeat(9, guarded, fails()), 3);
  }
}

TEST_P(breaker_reconfiguring, a_forced_breaker_stays_forced) {
  breaker.force_open();
  breaker.reconfigure({.open_for = 0s});
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
  breaker.force_closed();
  breaker.reconfigure(three_strikes());
  EXPECT_EQ(repeat(9, guarded, fails()), 9);
}

TEST_P(breaker_reconfiguring, the_same_window_is_kept_and_any_other_starts_empty) {
  const std::vector<circuit_breaker_options> all = every_window();
  for (const circuit_breaker_options& before : all) {
    for (const circuit_breaker_options& after : all) {
      clock->advance(2h);
      use(before);
      repeat(2, guarded, fails());
      breaker.reconfigure(after);
      EXPECT_EQ(breaker.snapshot().failures, &before == &after ? 2 : 0);
      EXPECT_EQ(repeat(9, guarded, fails()), &before == &after ? 1 : 3);
      EXPECT_EQ(transitions(), "open");
    }
  }
}

TEST_P(breaker_reconfiguring, a_window_that_comes_back_has_forgotten_and_slides_at_its_new_size) {
  use({.trip = failure_rate{.window = 1s}});
  clock->advance(1h);
  repeat(2, guarded, fails());
  for (int change = 0; change < 8192; ++change) {  // as many generations as a time window can tell apart
    breaker.reconfigure({.trip = failure_rate{.window = last_calls{1000}}});
    if (change < 8191) breaker.reconfigure(three_strikes());
  }
  breaker.reconfigure({.trip = failure_rate{.window = 100s}});
  call_that(fails());
  clock->advance(99s);
  EXPECT_EQ(breaker.snapshot().calls, 1);
  clock->advance(1s);
  EXPECT_EQ(breaker.snapshot().calls, 0);

  breaker.reconfigure({.trip = failure_rate{.window = last_calls{1000}}});
  for (int call = 0; call < 2500; ++call)
    breaker.try_acquire().complete(call % 10 == 9 ? verdict::transient() : verdict::success());
  EXPECT_EQ(breaker.snapshot().calls, 1000);
  EXPECT_EQ(breaker.snapshot().failures, 100);
}

TEST_P(breaker_reconfiguring, a_lower_threshold_applies_at_the_next_failure) {
  use({.trip = failure_rate{.threshold = 0.9}});
  repeat(90, guarded, succeeds());
  repeat(10, guarded, fails());
  breaker.reconfigure({.trip = failure_rate{.threshold = 0.05}});
  EXPECT_EQ(repeat(9, guarded, fails()), 1);
}

TEST_P(breaker_reconfiguring, a_call_in_flight_counts_only_if_the_window_is_kept) {
  held_call kept = hold(guarded);
  breaker.reconfigure({.trip = consecutive_failures{2}});
  kept.finish(fails());
  EXPECT_EQ(breaker.snapshot().failures, 1);

  held_call dropped = hold(guarded);
  breaker.reconfigure({.trip = failure_rate{.min_calls = 1}});
  EXPECT_EQ(ending(dropped.finish(fails())), "failed");
  EXPECT_EQ(breaker.state(), circuit_state::closed);
}

TEST_P(breaker_reconfiguring, a_call_is_slow_only_if_slow_calls_count_at_its_start_and_its_end) {
  const circuit_breaker_options untimed{.trip = consecutive_failures{1}};
  const circuit_breaker_options timed{.trip = consecutive_failures{1}, .slow = slow_calls{1s}};
  clock->advance(1h);
  for (const auto& [before, after] : {std::pair(untimed, timed), std::pair(timed, untimed)}) {
    use(before);
    clock->call_after(1s, [this, next = after] { breaker.reconfigure(next); });
    call_that(succeeds().after(5s));
    EXPECT_EQ(breaker.state(), circuit_state::closed);
  }
  breaker.reconfigure(timed);
  call_that(succeeds().after(5s));
  EXPECT_EQ(breaker.state(), circuit_state::open);
}

TEST_P(breaker_reconfiguring, probes_in_flight_keep_their_places) {
  const auto allow = [&](int probes) {
    breaker.reconfigure(
        {.trip = consecutive_failures{3}, .half_open_probes = probes, .successes_to_close = 3});
  };
  trip();
  advance_to(10s);
  circuit_breaker::permit first = breaker.try_acquire();
  allow(2);
  circuit_breaker::permit second = breaker.try_acquire();
  EXPECT_EQ(breaker.snapshot().probes, 2);
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
  allow(1);
  first.complete(verdict::success());
  EXPECT_EQ(call_that(succeeds()), "circuit_open");
  second.complete(verdict::success());
  EXPECT_EQ(call_that(succeeds()), "ok");
  EXPECT_EQ(breaker.state(), circuit_state::closed);
}

TEST_P(breaker_reconfiguring, growth_and_observe_only_apply_to_an_open_breaker) {
  trip();
  expect_probe_at(10s, fails());
  breaker.reconfigure(
      {.trip = consecutive_failures{3}, .open_for = 10s, .growth = open_time_growth{.factor = 3}});
  EXPECT_EQ(breaker.snapshot().retry_after, 30s);
  breaker.reconfigure({.trip = consecutive_failures{3}, .open_for = 10s, .observe_only = true});
  EXPECT_EQ(breaker.snapshot().retry_after, 10s);
  EXPECT_EQ(call_that(succeeds()), "ok");
}

TEST_P(breaker_reconfiguring, a_listener_may_replace_itself_and_is_then_let_go) {
  std::string heard;
  auto captured = std::make_shared<std::string>("first ");
  const std::weak_ptr<std::string> watched = captured;
  const auto second = [&](circuit_transition) { heard += "second "; };
  use({.on_transition = [&, text = std::move(captured)](circuit_transition) {
    for (int round = 0; round < 3; ++round) breaker.reconfigure({.on_transition = second});
    heard += *text;
  }});
  breaker.force_open();
  breaker.reset();
  for (int round = 0; round < 3; ++round) breaker.reconfigure({.on_transition = second});
  breaker.reconfigure({});
  breaker.force_open();
  EXPECT_EQ(heard, "first second ");
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace seawall::test
