// An adaptive limit in metrics and in a configuration.
#pragma once

#include <array>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/adaptive_limiter/adaptive_limiter.hpp"

namespace seawall::detail {

// clang-format off
namespace families {
inline constexpr family baseline{"seawall_baseline_latency_seconds", "", "The latency at rest that an adaptive limit has measured.", family::merge::most};
}  // namespace families
// clang-format on

template <>
struct description<adaptive_rule> : plain_description<adaptive_limiter> {
  static constexpr std::string_view name = "adaptive_limit";
  static constexpr std::array<counter, 1> usual{errc::overloaded};

  static void keys(auto& key, options& given) {
    key("initial_limit", given.initial_limit);
    key("min_limit", given.min_limit);
    key("max_limit", given.max_limit);
    key("tolerance", given.tolerance);
    key("max_failure_rate", given.max_failure_rate);
    key("min_calls", given.min_calls);
  }

  static void gauges(auto& out, const adaptive_rule& rule) {
    const adaptive_limiter_snapshot seen = rule.snapshot();
    out.add(families::concurrent, seen.in_use);
    out.add(families::concurrency_limit, seen.limit);
    out.add(families::baseline, seen.baseline);
  }

  static void show(auto& line, const adaptive_rule& rule) {
    const auto seen = rule.snapshot();
    line("limit", seen.limit);
    line("in_use", seen.in_use);
    line("baseline", seen.baseline);
  }
};

}  // namespace seawall::detail
