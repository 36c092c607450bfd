// Durations as people write them: "250ms", "1.5 s", "unlimited". Exact, and the same in every locale.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "seawall/core/time.hpp"
#include "seawall/detail/header_text.hpp"

namespace seawall::detail {

struct parsed_duration {
  duration value{};
  const char* fault = nullptr;
};

inline constexpr const char* duration_lacks_unit = R"(a duration needs a unit, as in "250ms" or "1.5 s")";

/// Zero if there is no such unit.
inline std::int64_t nanoseconds_in(std::string_view unit) noexcept {
  using namespace std::chrono;  // NOLINT(google-build-using-namespace): for the table below
  constexpr std::array<std::pair<std::string_view, duration>, 9> units{{
      {"ns", 1ns},
      {"us", 1us},
      {"\xc2\xb5s", 1us},
      {"\xce\xbcs", 1us},  // the micro sign, and mu
      {"ms", 1ms},
      {"s", 1s},
      {"min", 1min},
      {"h", 1h},
      {"d", 24h},
  }};
  for (const auto& [name, length] : units) {
    if (same_name(name, unit)) return length.count();
  }
  return 0;
}

inline parsed_duration parse_duration(std::string_view text) noexcept {
  const auto take = [&](std::string_view letters) {
    const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
    text.remove_prefix(taken.size());
    return taken;
  };
  constexpr std::string_view digits = "0123456789";
  text = trimmed(text);
  if (same_name(text, "unlimited")) return {duration::max()};
  if (text.starts_with('-')) return {.fault = "a duration cannot be negative"};
  const std::string_view whole = take(digits);
  const bool one_point = take(".").size() <= 1;
  const std::string_view fraction = take(digits);
  take(" ");
  const bool is_number = one_point && whole.size() + fraction.size() != 0;
  if (is_number && text.empty()) return {.fault = duration_lacks_unit};
  const std::int64_t unit = nanoseconds_in(text);
  if (!is_number || unit == 0) {
    return {.fault =
                R"(expected a number and one of ns, us, ms, s, min, h and d, as in "1.5 s"; or "unlimited")"};
  }

  // From the last digit on, so that a step has no remainder unless the whole has.
  std::int64_t part = 0;
  for (std::size_t index = fraction.size(); index-- != 0; part /= 10) {
    part += (fraction[index] - '0') * unit;
    if (part % 10 != 0) return {.fault = "that is finer than a nanosecond"};
  }
  const std::int64_t most = (duration::max().count() - part) / unit;
  std::int64_t count = 0;
  for (const char digit : whole) {
    if (count > (most - (digit - '0')) / 10) return {.fault = "that is over 292 years; write \"unlimited\""};
    count = count * 10 + (digit - '0');
  }
  return {duration(count * unit + part)};
}

}  // namespace seawall::detail
