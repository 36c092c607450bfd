// HTTP's three forms of date (RFC 9110, 5.6.7). They are always in GMT and in English, so the C library's
// parsers, which go by the process's time zone and locale, cannot read them.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>
#include <tuple>

#include "seawall/detail/header_text.hpp"

namespace seawall::detail {

struct date_fields {
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  std::chrono::seconds time_of_day{};
};

/// Reads `text` by a layout, in which each of `y d h m s` is a digit of that field, `_` is a digit of the day
/// or a space, `bbb` is the month's name, and anything else stands for itself.
constexpr std::optional<date_fields> read_date(std::string_view text, std::string_view layout) noexcept {
  constexpr std::string_view fields = "ydhms";
  constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
  if (text.size() != layout.size()) return std::nullopt;

  std::array<int, fields.size()> values{};
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (layout[i] == 'b' || (layout[i] == '_' && text[i] == ' ')) continue;
    const std::size_t field = fields.find(layout[i] == '_' ? 'd' : layout[i]);
    if (field == std::string_view::npos) {
      if (text[i] != layout[i]) return std::nullopt;
    } else {
      if (!is_digit(text[i])) return std::nullopt;
      values[field] = values[field] * 10 + (text[i] - '0');
    }
  }
  const auto [year, day, hour, minute, second] = values;
  const std::size_t month = months.find(text.substr(layout.find('b'), 3));
  if (month == std::string_view::npos || month % 3 != 0) return std::nullopt;
  if (hour > 23 || minute > 59 || second > 60) return std::nullopt;  // 60 is a leap second
  return date_fields{year, static_cast<unsigned>(month / 3 + 1), static_cast<unsigned>(day),
                     std::chrono::seconds((hour * 60 + minute) * 60 + second)};
}

/// The latest year that ends in these two digits and puts the date at most 50 years after `now`.
constexpr int full_year(const date_fields& date, std::chrono::sys_seconds now) noexcept {
  const auto midnight = std::chrono::floor<std::chrono::days>(now);
  const std::chrono::year_month_day today(midnight);
  const int last = static_cast<int>(today.year()) + 50;
  const int year = last - (last - date.year) % 100;
  const bool later_in_year =
      std::tuple(date.month, date.day, date.time_of_day) >
      std::tuple(static_cast<unsigned>(today.month()), static_cast<unsigned>(today.day()), now - midnight);
  return year == last && later_in_year ? year - 100 : year;
}

/// The day's name must be one, but is not compared with the date. `now` places a two-digit year.
constexpr std::optional<std::chrono::sys_seconds> parse_http_date(std::string_view text,
                                                                  std::chrono::sys_seconds now) noexcept {
  constexpr std::array<std::string_view, 7> weekdays{"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                     "Friday", "Saturday", "Sunday"};
  std::optional<date_fields> date;
  for (const std::string_view weekday : weekdays) {
    if (text.starts_with(weekday)) {
      date = read_date(text.substr(weekday.size()), ", dd-bbb-yy hh:mm:ss GMT");
      if (date) date->year = full_year(*date, now);
    } else if (text.starts_with(weekday.substr(0, 3))) {
      date = read_date(text.substr(3), ", dd bbb yyyy hh:mm:ss GMT");
      if (!date) date = read_date(text.substr(3), " bbb _d hh:mm:ss yyyy");
    }
  }
  if (!date) return std::nullopt;
  const auto day =
      std::chrono::year(date->year) / std::chrono::month(date->month) / std::chrono::day(date->day);
  if (!day.ok()) return std::nullopt;
  return std::chrono::sys_days(day) + date->time_of_day;
}

}  // namespace seawall::detail
