// A throttle in metrics and in a configuration.
#pragma once

#include <array>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/throttler/throttler.hpp"

namespace seawall::detail {

// clang-format off
namespace families {
inline constexpr family pass_rate{"seawall_throttle_pass_ratio", "", "The chance that a throttle would send a call of normal priority.", family::merge::least};
}  // namespace families
// clang-format on

template <>
struct description<throttle_rule> : plain_description<throttler> {
  static constexpr std::string_view name = "throttle";
  static constexpr std::array<counter, 1> usual{errc::throttled};

  static void keys(auto& key, options& given) {
    key("ratio", given.ratio);
    key("window", given.window);
    key("free_calls", given.free_calls);
    key("min_pass_rate", given.min_pass_rate);
  }

  static void gauges(auto& out, const throttle_rule& rule) {
    out.add(families::pass_rate, rule.snapshot().pass_rate);
  }

  static void show(auto& line, const throttle_rule& rule) {
    const auto seen = rule.snapshot();
    line("requests", seen.requests);
    line("accepts", seen.accepts);
    line("pass_rate", seen.pass_rate);
  }

  static void review(const auto& check, const options& given) {
    if (given.ratio >= 100)
      check.warn("ratio",
                 check.is(given.ratio) + " calls for each one accepted" + check.as_percentage(given.ratio));
    if (given.min_pass_rate == 1)
      check.warn("min_pass_rate", "is 1, so no call is shed" + check.as_percentage(1));
  }
};

}  // namespace seawall::detail
