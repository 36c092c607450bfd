// A fault injector in metrics and in a configuration.
#pragma once

#include <array>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/fault_injector/fault_injector.hpp"

namespace seawall::detail {

template <class Result>
struct description<fault_rule<Result>> : plain_description<fault_injector<Result>> {
  static constexpr std::string_view name = "inject_faults";
  static constexpr std::array<counter, 1> usual{event_kind::fault_injected};

  static void keys(auto& key, fault_options& given) {
    key("error_rate", given.error_rate);
    key("latency_rate", given.latency_rate);
    key("latency", given.latency);
    key("max_latency", given.max_latency);
    key("seed", given.seed);
    key("enabled", given.enabled);
  }

  static void show(auto& line, const fault_source& rule) {
    const auto seen = rule.snapshot();
    line("enabled", seen.enabled);
    line("errors", seen.errors);
    line("delays", seen.delays);
  }

  static void reload(fault_source& rule, const fault_options& given) { rule.reload(given); }

  static void review(const auto& check, const fault_options& given) {
    const bool has_latency = given.latency != duration::zero();
    if (!has_latency && !given.max_latency) return;
    check.idle_unless(given.latency_rate > 0, has_latency ? "latency" : "max_latency",
                      check.is(has_latency ? given.latency : *given.max_latency) +
                          ", but latency_rate is 0, so no call is delayed");
  }
};

}  // namespace seawall::detail
