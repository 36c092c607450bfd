// A hedge in metrics and in a configuration.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/hedge/hedge.hpp"

namespace seawall::detail {

// clang-format off
namespace families {
inline constexpr family hedge_delay{"seawall_hedge_delay_seconds", "", "How long a hedge would wait now before another attempt.", family::merge::most};
}  // namespace families
// clang-format on

template <>
struct description<hedge_rule> : plain_description<hedge> {
  static constexpr std::string_view name = "hedge";
  static constexpr std::array<counter, 2> usual{event_kind::hedge_started, event_kind::hedge_refused};

  static void keys(auto& key, options& given) {
    key("max_attempts", given.max_attempts);
    key("delay", given.delay);
    key("percentile", given.percentile);
    key.budget();
  }

  static void gauges(auto& out, const hedge_rule& rule) {
    out.add(families::hedge_delay, rule.snapshot().delay);
    if (rule.budget() != nullptr) out.add(families::budget, rule.budget()->available());
  }

  static void show(auto& line, const hedge_rule& rule) { line("delay", rule.snapshot().delay); }
  static policy_facts facts(const options& /*given*/) { return {.repeats = true}; }

  static std::string objection(const options& /*given*/, const auto& code) {
    return code.hedge ? "" : "would make attempts overlap; the code must ask for {.hedge = true}";
  }

  static void review(const auto& check, const options& given) {
    if (given.max_attempts == 1) return;
    if (!given.percentile && given.delay != duration::max()) {
      check.idle_unless(given.delay < check.outer_timeout(), "delay",
                        check.is(given.delay) + ", so no slow call is hedged" + check.within_outer_timeout());
    }
    check.warn_of_inner_limits_of_one("is 1, so the attempts of the hedge outside it cannot overlap");
  }
};

}  // namespace seawall::detail
