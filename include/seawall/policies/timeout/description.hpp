// A timeout in metrics and in a configuration.
#pragma once

#include <array>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/timeout/timeout.hpp"

namespace seawall::detail {

template <>
struct description<timeout_rule> : plain_description<timeout> {
  static constexpr std::string_view name = "timeout";
  static constexpr std::array<counter, 1> usual{event_kind::timed_out};

  static void keys(auto& key, options& given) {
    key.principal("limit", given.limit);
    key("keep_late_value", given.keep_late_value);
  }

  static policy_facts facts(const options& given) { return {.time_limit = given.limit}; }

  static void review(const auto& check, const options& given) {
    if (given.limit != duration::max()) check.idle_unless_passes_first("limit", given.limit);
  }
};

}  // namespace seawall::detail
