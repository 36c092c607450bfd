// A failover in metrics and in a configuration.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/circuit_breaker/description.hpp"
#include "seawall/policies/failover/failover.hpp"

namespace seawall::detail {

template <>
struct description<failover_rule> : plain_description<failover> {
  static constexpr std::string_view name = "failover";
  static constexpr std::array<counter, 5> usual{event_kind::failed_over, errc::circuit_open,
                                                circuit_state::closed, circuit_state::open,
                                                circuit_state::half_open};

  using each = description<breaker_rule>;

  static void keys(auto& key, options& given) {
    key("endpoints", given.endpoints);
    key("round_robin", given.round_robin);
    key.template policy<each>(given.circuit_breaker);
  }

  static void gauges(auto& out, const failover_rule& rule) {
    for (std::size_t index = 0; index != rule.count(); ++index)
      each::gauges(out, policy_access::rule(rule.breaker(index)));
  }

  static void show(auto& line, const failover_rule& rule) {
    const auto seen = rule.snapshot();
    line("endpoints", seen.endpoints);
    line("open", seen.open);
  }

  static std::string objection(const options& given, const auto& code) {
    if (given.endpoints <= code.endpoints) return {};
    return "has " + std::to_string(given.endpoints) +
           " endpoints; the code has said {.endpoints = " + std::to_string(code.endpoints) + '}';
  }

  static void review(const auto& check, const options& given) {
    each::review(check.within(each::name), given.circuit_breaker);
  }
};

}  // namespace seawall::detail
