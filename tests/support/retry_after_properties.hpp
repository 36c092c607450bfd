// What must hold of `parse_retry_after` for any text at any time. The fuzzer and the seeded test share it.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "seawall/http.hpp"

namespace seawall::test {

/// The property that fails, or null.
inline const char* broken_property(std::string_view text, std::chrono::system_clock::time_point now) {
  const auto wait = parse_retry_after(text, now);
  if (parse_retry_after(" \t" + std::string(text) + "\t ", now) != wait) return "blanks around it matter";
  const verdict judged = http_verdict("GET", 503, {{"retry-after", text}}, {.now = now});
  if (judged != verdict::transient(wait.value_or(duration::zero()))) return "the verdict disagrees";
  if (http_verdict("GET", 503, {{"Date", text}, {"Retry-After", "7"}}, {.now = now}) !=
      verdict::transient(std::chrono::seconds(7))) {
    return "a Date changes a number of seconds";
  }

  const std::string_view value = detail::trimmed(text);
  if (!value.empty() && value.find_first_not_of("0123456789") == std::string_view::npos) {
    long long seconds = 0;
    for (const char digit : value) seconds = detail::smaller(seconds * 10 + (digit - '0'), 10'000'000'000LL);
    return wait == any_duration(std::chrono::seconds(seconds)) ? nullptr : "the seconds are wrong";
  }
  if (!wait) return nullptr;
  if (*wait < duration::zero()) return "the wait is negative";
  if (value.size() < 24 || value.size() > 33) return "it is too short or too long for a date";
  if (parse_retry_after(std::string(value) + "0", now)) return "text after the date is accepted";
  if (*wait == duration::zero() || *wait == duration::max()) return nullptr;
  const duration second = std::chrono::seconds(1);
  const duration past_second = (now.time_since_epoch() % std::chrono::seconds(1) + *wait % second) % second;
  return past_second == duration::zero() ? nullptr : "the wait does not end on a whole second";
}

}  // namespace seawall::test
