// A snapshot of metrics as text, so that one expectation says what was counted and what was not.
#pragma once

#include <sstream>
#include <string>
#include <string_view>

#include "seawall/metrics.hpp"

namespace seawall::test {

/// A line for each series of this type that is not zero: "[policy ]name[ label's value] value".
inline std::string nonzero(const metrics& counts, metric_type type, std::string_view pipeline = "test") {
  std::ostringstream text;
  for (const metric_series& one : counts.snapshot().series) {
    if (one.type != type || one.pipeline != pipeline || one.value == 0) continue;
    if (!one.policy.empty()) text << one.policy << ' ';
    text << one.name.substr(std::string_view("seawall_").size()) << ' ';
    if (!one.label.empty()) text << one.label_value << ' ';
    text << one.value << '\n';
  }
  return text.str();
}

}  // namespace seawall::test
