// Checks on options and arguments. Every message has one form: "seawall: <owner>.<field> is <value>; allowed:
// <range>". The owner of an option is its policy, and that of an argument is its function.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <stdexcept>
#include <string_view>

#include "seawall/detail/attributes.hpp"
#include "seawall/detail/exceptions.hpp"

namespace seawall::detail {

using short_text = std::array<char, 32>;

SEAWALL_COLD short_text to_text(int value) noexcept {
  short_text text{};
  std::snprintf(text.data(), text.size(), "%d", value);
  return text;
}

SEAWALL_COLD short_text to_text(std::size_t value) noexcept {
  short_text text{};
  std::snprintf(text.data(), text.size(), "%zu", value);
  return text;
}

SEAWALL_COLD short_text to_text(double value) noexcept {
  short_text text{};
  std::snprintf(text.data(), text.size(), "%.15g", value);
  return text;
}

/// In the largest unit, up to seconds, that loses nothing: "250ms".
SEAWALL_COLD short_text to_text(std::chrono::nanoseconds value) noexcept {
  constexpr std::array<const char*, 4> units{"ns", "us", "ms", "s"};
  long long count = value.count();
  std::size_t unit = 0;
  for (; unit + 1 < units.size() && count % 1000 == 0; ++unit) count /= 1000;
  short_text text{};
  std::snprintf(text.data(), text.size(), "%lld%s", count, units[unit]);
  return text;
}

[[noreturn]] SEAWALL_COLD void bad_option(const char* field, const char* value, const char* allowed) {
  std::array<char, 256> message{};
  std::snprintf(message.data(), message.size(), "seawall: %s is %s; allowed: %s", field, value, allowed);
  raise(std::invalid_argument(message.data()));
}

template <class T>
SEAWALL_COLD void check_between(const char* field, T value, T low, T high) {
  if (value >= low && value <= high) return;  // false for NaN
  std::array<char, 80> allowed{};
  std::snprintf(allowed.data(), allowed.size(), "%s to %s", to_text(low).data(), to_text(high).data());
  bad_option(field, to_text(value).data(), allowed.data());
}

template <class T>
SEAWALL_COLD void check_at_least(const char* field, T value, T low) {
  if (value >= low) return;
  std::array<char, 48> allowed{};
  std::snprintf(allowed.data(), allowed.size(), "%s or more", to_text(low).data());
  bad_option(field, to_text(value).data(), allowed.data());
}

/// Of a text or a list, which has `size` of `unit`.
SEAWALL_COLD void check_length(const char* field, std::size_t size, std::size_t low, std::size_t high,
                               const char* unit) {
  if (size >= low && size <= high) return;
  std::array<char, 48> value{};
  std::array<char, 80> allowed{};
  std::snprintf(value.data(), value.size(), "%zu %s", size, unit);
  std::snprintf(allowed.data(), allowed.size(), "%zu to %zu %s", low, high, unit);
  bad_option(field, value.data(), allowed.data());
}

inline void check_size(const char* field, std::string_view text, std::size_t low, std::size_t high) {
  check_length(field, text.size(), low, high, "bytes");
}

inline void check_not_negative(const char* field, std::chrono::nanoseconds value) {
  check_at_least(field, value, std::chrono::nanoseconds(0));
}

inline void check_positive(const char* field, std::chrono::nanoseconds value) {
  check_at_least(field, value, std::chrono::nanoseconds(1));
}

SEAWALL_COLD void check_share(const char* field, double value) {
  if (value > 0 && value <= 1) return;
  bad_option(field, to_text(value).data(), "above 0, up to 1");
}

inline void check_not_null(const char* field, bool present) {
  if (!present) bad_option(field, "null", "not null");
}

}  // namespace seawall::detail
