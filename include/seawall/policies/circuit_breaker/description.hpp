// A circuit breaker in metrics and in a configuration.
#pragma once

#include <array>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/circuit_breaker/circuit_breaker.hpp"

namespace seawall::detail {

// clang-format off
namespace families {
inline constexpr family breakers{"seawall_circuit_breakers", "state", "Breakers in each state."};
inline constexpr family forced_breakers{"seawall_forced_circuit_breakers", "by", "Breakers that are held in their state."};
}  // namespace families
// clang-format on

void trip_keys(auto& key, decltype(circuit_breaker_options::trip)& into) {
  if (consecutive_failures run; key("consecutive_failures", run.count)) {
    into = run;
    return;
  }
  failure_rate& rate = into.emplace<failure_rate>();
  key("threshold", rate.threshold);
  if (key.is_text("window")) {
    key("window", rate.window.emplace<any_duration>());
  } else if (const auto window =
                 key.object("window", R"(a duration with its unit, such as "10s", or {"last_calls": 100})")) {
    window->required("last_calls", rate.window.emplace<last_calls>().count);
    window->finish();
  }
  key("min_calls", rate.min_calls);
}

template <>
struct description<breaker_rule> : plain_description<circuit_breaker> {
  static constexpr std::string_view name = "circuit_breaker";
  static constexpr std::array<counter, 4> usual{errc::circuit_open, circuit_state::closed,
                                                circuit_state::open, circuit_state::half_open};

  static void keys(auto& key, options& given) {
    if (const auto trip = key.object("trip")) {
      trip_keys(*trip, given.trip);
      trip->finish();
    }
    key("open_for", given.open_for);
    key("half_open_probes", given.half_open_probes);
    key("successes_to_close", given.successes_to_close);
    key("probe_timeout", given.probe_timeout);
    if (const auto slow = key.object("slow")) {
      slow->required("slower_than", given.slow.emplace().slower_than);
      (*slow)("threshold", given.slow->threshold);
      slow->finish();
    }
    if (const auto growth = key.object("growth")) {
      (*growth)("factor", given.growth.emplace().factor);
      (*growth)("cap", given.growth->cap);
      growth->finish();
    }
    key("observe_only", given.observe_only);
  }

  static void gauges(auto& out, const breaker_rule& rule) {
    const circuit_breaker_snapshot seen = rule.snapshot();
    for (const circuit_state state : {circuit_state::closed, circuit_state::open, circuit_state::half_open})
      out.add(families::breakers, seen.state == state, to_string(state));
    out.add(families::forced_breakers, seen.forced, "hand");
    out.add(families::forced_breakers, seen.unhealthy, "health_check");
  }

  static void show(auto& line, const breaker_rule& rule) {
    const auto seen = rule.snapshot();
    line("state", to_string(seen.state));
    if (seen.unhealthy) line("unhealthy", true);
    line("forced", seen.forced);
    line("calls", seen.calls);
    line("failures", seen.failures);
    line("retry_after", seen.retry_after);
  }

  static void review(const auto& check, const options& given) {
    if (given.slow) {
      const duration longest = check.longest_call();
      check.idle_unless(given.slow->slower_than < longest, "slow.slower_than",
                        check.is(given.slow->slower_than) +
                            ", so no call is slow and still within its timeout of " + check.text_of(longest));
    }
    if (given.growth && given.growth->factor > 1) {
      check.idle_unless(given.growth->cap > given.open_for, "growth.cap",
                        check.is(given.growth->cap) + ", as open_for is, so that never grows");
    }
    const duration attempt = smaller(check.outer_timeout(), check.inner_timeout());
    if (check.inner_timeout() != duration::max() && given.probe_timeout < attempt) {
      check.warn("probe_timeout", check.is(given.probe_timeout) +
                                      ", so a probe can fail while within its timeout of " +
                                      check.text_of(attempt));
    }
  }
};

}  // namespace seawall::detail
