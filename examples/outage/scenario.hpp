// What happens to the two services, and when. Both get exactly this.
#pragma once

#include <array>
#include <chrono>
#include <string_view>

namespace outage {

using clock = std::chrono::steady_clock;
using fractional_ms = std::chrono::duration<double, std::milli>;

enum class health { healthy, flaky, hung, down };

struct phase {
  health state;
  std::chrono::seconds length;
  std::string_view description;
};

inline constexpr std::array script{
    phase{health::healthy, std::chrono::seconds(1), "HEALTHY"},
    phase{health::flaky, std::chrono::seconds(2), "FLAKY: some requests get a 503"},
    phase{health::hung, std::chrono::seconds(3), "HUNG: it accepts requests and never answers"},
    phase{health::down, std::chrono::seconds(3), "DOWN: it refuses connections"},
    phase{health::healthy, std::chrono::seconds(3), "HEALTHY again"},
};

constexpr std::chrono::seconds script_length() {
  std::chrono::seconds total{};
  for (const phase& step : script) total += step.length;
  return total;
}

inline constexpr int worker_threads = 8;
inline constexpr int requests_per_second = 50;  // for each dependency

/// How long a call to a dependency may take, with Seawall or without.
inline constexpr std::chrono::milliseconds call_limit{1000};

inline constexpr std::chrono::milliseconds attempt_limit{300};
inline constexpr int bulkhead_size = worker_threads / 2;

}  // namespace outage
