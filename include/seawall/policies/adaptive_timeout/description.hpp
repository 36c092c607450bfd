// An adaptive timeout in metrics and in a configuration.
#pragma once

#include <array>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/adaptive_timeout/adaptive_timeout.hpp"

namespace seawall::detail {

// clang-format off
namespace families {
inline constexpr family timeout{"seawall_timeout_seconds", "", "The limit that an adaptive timeout would give a call now.", family::merge::most};
}  // namespace families
// clang-format on

template <>
struct description<adaptive_timeout_rule> : plain_description<adaptive_timeout> {
  static constexpr std::string_view name = "adaptive_timeout";
  static constexpr std::array<counter, 1> usual{event_kind::timed_out};

  static void keys(auto& key, options& given) {
    key("percentile", given.percentile);
    key("margin", given.margin);
    key("min_limit", given.min_limit);
    key("max_limit", given.max_limit);
    key("keep_late_value", given.keep_late_value);
  }

  static void gauges(auto& out, const adaptive_timeout_rule& rule) {
    out.add(families::timeout, rule.snapshot().limit);
  }
  static void show(auto& line, const adaptive_timeout_rule& rule) { line("limit", rule.snapshot().limit); }
  static policy_facts facts(const options& given) { return {.time_limit = given.max_limit}; }

  static void review(const auto& check, const options& given) {
    check.idle_unless_passes_first("min_limit", given.min_limit);
    if (given.margin < 20) return;
    check.warn("margin", check.is(given.margin) + " times the percentile; for " +
                             check.text_of(given.margin) + "% more, write " +
                             check.text_of(1 + given.margin / 100));
  }
};

}  // namespace seawall::detail
