// Lets GoogleTest print Seawall's values by name when an expectation fails.
#pragma once

#include <chrono>
#include <ostream>
#include <type_traits>

#include "seawall/seawall.hpp"

namespace seawall {

template <class Enum>
  requires std::is_enum_v<Enum> && requires(Enum value) { seawall::to_string(value); }
std::ostream& operator<<(std::ostream& out, Enum value) {
  return out << to_string(value);
}

inline std::ostream& operator<<(std::ostream& out, verdict result) {
  return out << result.kind() << " (retry after " << result.retry_after().count() << "ns)";
}

inline std::ostream& operator<<(std::ostream& out, rejection why) {
  return out << why.code << " (retry after " << why.retry_after.count() << "ns)";
}

namespace test {
using namespace std::chrono_literals;
}

}  // namespace seawall
