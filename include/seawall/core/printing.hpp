// Lets a test framework print Seawall's values by name. It comes with <seawall/testing.hpp>.
#pragma once

#include <concepts>
#include <ostream>
#include <string_view>
#include <type_traits>

#include "seawall/core/errors.hpp"
#include "seawall/core/verdict.hpp"

namespace seawall {

template <class Enum>
  requires std::is_enum_v<Enum> && std::same_as<decltype(to_string(Enum())), std::string_view>
std::ostream& operator<<(std::ostream& out, Enum value) {
  return out << to_string(value);
}

inline std::ostream& operator<<(std::ostream& out, verdict result) {
  return out << result.kind() << " (retry after " << result.retry_after().count() << "ns)";
}

inline std::ostream& operator<<(std::ostream& out, rejection why) {
  return out << why.code << " (retry after " << why.retry_after.count() << "ns)";
}

}  // namespace seawall
