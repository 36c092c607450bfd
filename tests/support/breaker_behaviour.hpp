// The behaviour fixture, with a breaker that the test can look into.
#pragma once

#include <string>

#include "support/behaviour.hpp"

namespace seawall::test {

class breaker_behaviour : public behaviour {
 protected:
  /// Opens after 3 failures in a row, stays open 10 s, and admits one probe.
  static circuit_breaker_options three_strikes() {
    return {.trip = consecutive_failures{3}, .open_for = 10s};
  }

  /// Replaces `breaker` and `guarded`, and restarts the record.
  void use(const circuit_breaker_options& options) {
    breaker = circuit_breaker(options, clock);
    guarded = builder().with(breaker).build();
    restart();
  }

  void trip() {
    for (int call = 0; call < 1000 && breaker.state() == circuit_state::closed; ++call) call_that(fails());
    ASSERT_EQ(breaker.state(), circuit_state::open);
  }

  /// How one call through `guarded` ends.
  std::string call_that(const script& plan) { return ending(try_call(guarded, plan)); }

  /// Expects calls to be rejected until exactly `moment`, and makes one then.
  void expect_probe_at(duration moment, const step& probe) {
    advance_to(moment - 1ns);
    EXPECT_EQ(call_that(succeeds()), "circuit_open") << "1 ns before " << moment.count() << " ns";
    advance_to(moment);
    EXPECT_EQ(call_that(probe), probe.returns.text) << "at " << moment.count() << " ns";
  }

  /// The states that pipelines reported moving to, in order, with spaces between.
  [[nodiscard]] std::string transitions() const {
    std::string states;
    for (const event& told : events_of(event_kind::circuit_changed)) {
      states.append(states.empty() ? "" : " ").append(to_string(told.transition.to));
    }
    return states;
  }

  circuit_breaker breaker{three_strikes(), clock};
  pipeline<circuit_breaker> guarded = builder().with(breaker).build();
};

}  // namespace seawall::test
