// A circuit breaker's options, their limits, and what it can say about itself.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <variant>

#include "seawall/core/event.hpp"
#include "seawall/core/time.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/function.hpp"

namespace seawall {

/// Trips after this many failures in a row.
struct consecutive_failures {
  int count = 5;
};

/// A window of the latest calls. At most 100,000.
struct last_calls {
  int count = 100;
};

/// Trips when the share of failures in the window is at or above `threshold`.
struct failure_rate {
  double threshold = 0.5;

  /// A count, or a duration of 10 ms or more. A duration is ten buckets, which expire one at a time.
  std::variant<last_calls, any_duration> window = last_calls{};

  /// Never trips with fewer calls in the window. If unset, 20, or all of a smaller count window.
  std::optional<int> min_calls{};
};

/// With `failure_rate`, also trips when the share of slow calls in the same window is at or above
/// `threshold`. With `consecutive_failures`, a slow call counts as a failure. A slow probe has failed.
struct slow_calls {
  any_duration slower_than{};
  double threshold = 0.5;
};

/// Each failed probe multiplies the open time by `factor`, up to `cap`. Closing starts it afresh.
struct open_time_growth {
  double factor = 2;
  any_duration cap = std::chrono::minutes(5);
};

struct circuit_breaker_options {
  std::variant<failure_rate, consecutive_failures> trip = failure_rate{};

  /// Probes are admitted from exactly this long after opening.
  any_duration open_for = std::chrono::seconds(5);

  /// How many probes may be in flight at once. At most 1,000.
  int half_open_probes = 1;

  /// At most 1,000,000.
  int successes_to_close = 1;

  /// A probe that has run this long has failed.
  any_duration probe_timeout = std::chrono::seconds(60);

  std::optional<slow_calls> slow{};
  std::optional<open_time_growth> growth{};

  /// Changes state as usual, but lets through, uncounted, the calls that it would reject.
  bool observe_only = false;

  /// Takes a `circuit_transition`. Hears each one once, whoever caused it, on the thread that did.
  shared_function<void(circuit_transition)> on_transition{};
};

struct circuit_breaker_snapshot {
  circuit_state state = circuit_state::closed;
  bool forced = false;

  // The window, while closed. With `consecutive_failures` it is the current run of failures.
  std::int64_t calls = 0;
  std::int64_t failures = 0;
  std::int64_t slow_calls = 0;

  int probes = 0;          ///< in flight, while half open
  duration retry_after{};  ///< until a probe is admitted, while open and neither forced nor unhealthy
  bool unhealthy = false;  ///< a health check holds it open
};

namespace detail {

inline constexpr int max_window_calls = 100'000;

inline void check(const failure_rate& rule) {
  check_share("circuit_breaker.trip.threshold", rule.threshold);
  int most_calls = std::numeric_limits<int>::max();
  if (const auto* window = std::get_if<last_calls>(&rule.window)) {
    check_between("circuit_breaker.trip.window (last_calls)", window->count, 1, max_window_calls);
    most_calls = window->count;
  } else if (const auto* span = std::get_if<any_duration>(&rule.window)) {
    check_at_least<duration>("circuit_breaker.trip.window", *span, std::chrono::milliseconds(10));
  }
  if (rule.min_calls) check_between("circuit_breaker.trip.min_calls", *rule.min_calls, 1, most_calls);
}

inline const circuit_breaker_options& checked(const circuit_breaker_options& options) {
  if (const auto* rate = std::get_if<failure_rate>(&options.trip)) {
    check(*rate);
  } else if (const auto* run = std::get_if<consecutive_failures>(&options.trip)) {
    check_at_least("circuit_breaker.trip (consecutive_failures)", run->count, 1);
  }
  check_not_negative("circuit_breaker.open_for", options.open_for);
  check_between("circuit_breaker.half_open_probes", options.half_open_probes, 1, 1'000);
  check_between("circuit_breaker.successes_to_close", options.successes_to_close, 1, 1'000'000);
  check_positive("circuit_breaker.probe_timeout", options.probe_timeout);
  if (options.slow) {
    check_positive("circuit_breaker.slow.slower_than", options.slow->slower_than);
    check_share("circuit_breaker.slow.threshold", options.slow->threshold);
  }
  if (options.growth) {
    check_between("circuit_breaker.growth.factor", options.growth->factor, 1.0, 1000.0);
    check_at_least<duration>("circuit_breaker.growth.cap", options.growth->cap, options.open_for);
  }
  return options;
}

}  // namespace detail
}  // namespace seawall
