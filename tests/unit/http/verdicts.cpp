#include "seawall/http.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "seawall/seawall.hpp"
#include "seawall/testing.hpp"
#include "support/answers.hpp"
#include "support/printing.hpp"
#include "support/retry_after_properties.hpp"

namespace seawall::test::http {
namespace {

using std::chrono::sys_days;
using std::chrono::system_clock;

// The RFC's own example, less 37 seconds.
constexpr system_clock::time_point then = sys_days(1994y / 11 / 6) + 8h + 49min;
constexpr std::array three_forms{"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT",
                                 "Sun Nov  6 08:49:37 1994"};

TEST(retry_after, reads_seconds) {
  EXPECT_EQ(parse_retry_after("0", then), 0s);
  EXPECT_EQ(parse_retry_after("120", then), 120s);
  EXPECT_EQ(parse_retry_after(" 007\t", then), 7s);
  EXPECT_EQ(parse_retry_after(std::string(100, '0') + "1", then), 1s);
}

TEST(retry_after, reads_each_form_of_date) {
  for (const char* date : three_forms) {
    EXPECT_EQ(parse_retry_after(date, then), 37s) << date;
    EXPECT_EQ(parse_retry_after(date, then + 36750ms), 250ms) << date;
    EXPECT_EQ(parse_retry_after(date, then + 37001ms), 0s) << date;
  }
  EXPECT_EQ(parse_retry_after("Sun Nov 06 08:49:37 1994", then), 37s);
  EXPECT_EQ(parse_retry_after("Sun, 06 Nov 1994 08:49:60 GMT", then), 60s);
}

TEST(retry_after, refuses_anything_else) {
  for (const char* text : {"",
                           " ",
                           "abc",
                           "-1",
                           "+1",
                           "1.5",
                           "1e3",
                           "0x10",
                           "1 2",
                           "1, 2",
                           "5s",
                           "5\r\n",
                           "Sun, 06 Nov 1994 08:49:37",
                           "Sun, 06 Nov 1994 08:49:37 EST",
                           "Sun, 06 Nov 1994 08:49:37 GMT+1",
                           "Sun, 6 Nov 1994 08:49:37 GMT",
                           "Sun, 31 Nov 1994 08:49:37 GMT",
                           "Sun, 00 Nov 1994 08:49:37 GMT",
                           "Mon, 29 Feb 2100 08:49:37 GMT",
                           "Sun, 06 Nov 1994 24:00:00 GMT",
                           "Sun, 06 Nov 1994 08:60:00 GMT",
                           "Sun, 06 Nov 1994 08:49:61 GMT",
                           "Sun, 06 anF 1994 08:49:37 GMT",
                           "Son, 06 Nov 1994 08:49:37 GMT",
                           "Sun, 06 Nov -994 08:49:37 GMT",
                           "Sun, 06-Nov-94 08:49:37 GMT",
                           "Sunday, 06 Nov 1994 08:49:37 GMT",
                           "1994-11-06T08:49:37Z"}) {
    EXPECT_EQ(parse_retry_after(text, then), std::nullopt) << text;
  }
  EXPECT_EQ(parse_retry_after({}, then), std::nullopt);
  EXPECT_EQ(parse_retry_after(std::string_view("5\0", 2), then), std::nullopt);
}

TEST(retry_after, saturates) {
  EXPECT_EQ(parse_retry_after("9223372036", then), 9223372036s);
  for (const char* text : {"9223372037", "9999999999", "18446744073709551615", "18446744073709551616",
                           "99999999999999999999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"}) {
    EXPECT_EQ(parse_retry_after(text, then + 1ms), duration::max()) << text;
  }
  EXPECT_EQ(parse_retry_after("Sat, 01 Jan 0000 00:00:00 GMT", then), 0s);
  EXPECT_EQ(parse_retry_after(three_forms[0], system_clock::time_point::min()), duration::max());
  EXPECT_EQ(parse_retry_after(three_forms[0], system_clock::time_point::max()), 0s);
  EXPECT_EQ(parse_retry_after("Thu, 01 Jan 1970 00:00:00 GMT", system_clock::time_point(-250ms)), 250ms);
}

TEST(retry_after, puts_a_two_digit_year_at_most_50_years_ahead) {
  const system_clock::time_point now = sys_days(2026y / 6 / 1);
  EXPECT_EQ(parse_retry_after("Monday, 01-Jun-76 00:00:00 GMT", now), sys_days(2076y / 6 / 1) - now);
  EXPECT_EQ(parse_retry_after("Tuesday, 01-Jun-76 00:00:01 GMT", now), 0s);
  EXPECT_EQ(parse_retry_after("Friday, 01-Jan-00 00:00:00 GMT", sys_days(2099y / 12 / 31)), 24h);
}

#ifndef _WIN32
// NOLINTBEGIN(concurrency-mt-unsafe): no other thread uses the environment or the calendar
TEST(retry_after, ignores_the_time_zone) {
  for (const char* zone : {"EST5EDT", "NPT-5:45", "UTC0"}) {
    ASSERT_EQ(setenv("TZ", zone, 1), 0);
    tzset();
    for (const char* date : three_forms) EXPECT_EQ(parse_retry_after(date, then), 37s) << zone;
  }
}

// The C library writes the dates, so the calendar is checked against another's.
TEST(retry_after, reads_back_any_date_and_bears_any_damage_to_it) {
  constexpr std::array formats{"%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT",
                               "%a %b %e %H:%M:%S %Y"};
  std::mt19937_64 draw(9110);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat
  for (int round = 0; round < 5000; ++round) {
    const system_clock::time_point now(std::chrono::milliseconds(draw() % 4'000'000'000'000));
    const std::time_t due =
        system_clock::to_time_t(now) + static_cast<std::time_t>(draw() % 1'500'000'000) + 1;
    std::array<char, 64> written{};
    const char* const format = formats.at(draw() % formats.size());
    std::string text(written.data(),
                     std::strftime(written.data(), written.size(), format, std::gmtime(&due)));
    ASSERT_EQ(parse_retry_after(text, now), system_clock::from_time_t(due) - now) << text;

    if (round % 4 == 0) text = std::to_string(draw() >> (draw() % 64));
    for (int damage = 0; damage < 3; ++damage) {
      const char byte = static_cast<char>(draw() % 2 == 0 ? '0' + draw() % 10 : draw());
      const std::size_t at = draw() % (text.size() + 1);
      const std::size_t removed = draw() % 4 == 0 ? 0 : 1;
      text.replace(at, removed, draw() % 4 == 0 ? 0 : 1, byte);
      const system_clock::time_point any_time(system_clock::duration(static_cast<system_clock::rep>(draw())));
      ASSERT_STREQ(broken_property(text, now), nullptr) << text;
      ASSERT_STREQ(broken_property(text, any_time), nullptr) << text;
    }
  }
}
// NOLINTEND(concurrency-mt-unsafe)
#endif

TEST(http_verdict, goes_by_status) {
  const std::vector<std::pair<verdict, std::vector<int>>> table{
      {verdict::success(), {101, 200, 204, 302, 304, 399}},
      {verdict::ignored(), {400, 401, 403, 404, 409, 413, 422, 499}},
      {verdict::transient(), {408, 425, 429, 500, 502, 503, 504, 529, 0, -1, 99, 100, 103, 600}},
      {verdict::permanent(), {501, 505}}};
  for (const auto& [expected, statuses] : table) {
    for (const int status : statuses) EXPECT_EQ(http_verdict("GET", status), expected) << status;
  }
}

TEST(http_verdict, is_never_transient_for_a_method_with_effects) {
  for (const char* method : {"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"}) {
    EXPECT_EQ(http_verdict(method, 503), verdict::transient()) << method;
  }
  for (const char* method : {"POST", "PATCH", "CONNECT", "LOCK", "get", ""}) {
    for (const int status : {0, 408, 429, 503}) EXPECT_EQ(http_verdict(method, status), verdict::permanent());
    EXPECT_EQ(http_verdict(method, 201), verdict::success());
    EXPECT_EQ(http_verdict(method, 404), verdict::ignored());
    EXPECT_EQ(http_verdict(method, 503, {{"Retry-After", "2"}}, {.any_method = true}),
              verdict::transient(2s));
  }
}

TEST(http_verdict, answers_each_question_by_itself) {
  EXPECT_EQ(answers_of(http_verdict("GET", 404)), "ignored: applied final");
  EXPECT_EQ(answers_of(http_verdict("GET", 501)), "permanent: blame applied final");
  EXPECT_EQ(answers_of(http_verdict("GET", 425)), "transient: repeat applied");
  EXPECT_EQ(answers_of(http_verdict("POST", 425)), "permanent: applied");
  for (const int status : {403, 413, 429, 503}) {
    EXPECT_EQ(answers_of(http_verdict("GET", status, {{"Retry-After", "2"}})),
              "transient: repeat blame overload applied");
    const verdict once = http_verdict("POST", status, {{"Retry-After", "2"}});
    EXPECT_EQ(answers_of(once), "permanent: blame overload applied");
    EXPECT_EQ(once, verdict::permanent());
  }
  for (const int status : {404, 409, 423}) {
    EXPECT_EQ(answers_of(http_verdict("GET", status, {{"Retry-After", "2"}})), "transient: repeat applied");
  }
}

TEST(http_verdict, takes_a_keyed_409_for_a_key_in_use_unless_it_is_replayed) {
  const auto keyed = [](std::string_view replayed) {
    return answers_of(http_verdict("POST", 409, {{"idempotent-replayed", replayed}}, {.has_key = true}));
  };
  EXPECT_EQ(keyed("false"), "transient: repeat applied");
  EXPECT_EQ(keyed(" True"), "ignored: applied final");
  EXPECT_EQ(http_verdict("POST", 409, {}, {.any_method = true}), verdict::ignored());
  EXPECT_EQ(http_verdict("POST", 503, {}, {.has_key = true}), verdict::transient());
}

TEST(http_verdict, finds_retry_after) {
  const std::multimap<std::string, std::string> several{
      {"RETRY-AFTER", "3"}, {"Retry-After", "9"}, {"retry-after", "soon"}, {"X-Retry-After", "99"}};
  EXPECT_EQ(http_verdict("GET", 429, several), verdict::transient(9s));
  EXPECT_EQ(http_verdict("GET", 413, several), verdict::transient(9s));
  EXPECT_EQ(http_verdict("GET", 202, several), verdict::success());
  EXPECT_EQ(http_verdict("GET", 413, {{"Retry-After", "soon"}}), verdict::ignored());
}

TEST(http_verdict, measures_a_date_by_the_servers_clock) {
  const auto wait = [](std::string_view date, const http_verdict_options& options) {
    return http_verdict("GET", 503, {{"Retry-After", three_forms[0]}, {"date", date}}, options).retry_after();
  };
  EXPECT_EQ(wait("Sun, 06 Nov 1994 08:49:30 GMT", {}), 7s);
  EXPECT_EQ(wait("Sun, 06 Nov 1994 08:49:30 GMT", {.now = then + 1ms}), 7s);
  EXPECT_EQ(wait("yesterday", {.now = then}), 37s);
  EXPECT_EQ(wait("yesterday", {}), 0s);
}

TEST(http_verdict, keeps_the_backoff_for_a_useless_retry_after_and_gives_up_at_a_huge_one) {
  const auto clock = std::make_shared<manual_clock>();
  const auto api = pipeline_builder("api").clock(clock).retry({.backoff = constant(100ms)}).build();
  const auto attempts_and_time = [&](std::string_view value) {
    const time_point start = clock->now();
    const auto busy = [&](context& ctx) { ctx.report(http_verdict("GET", 503, {{"Retry-After", value}})); };
    const int attempts = api.try_call(busy).attempts();
    return std::pair(attempts, clock->now() - start);
  };
  for (const char* value : {"", "abc", "-1", three_forms[0]}) {
    EXPECT_EQ(attempts_and_time(value), std::pair(3, duration(200ms))) << value;
  }
  EXPECT_EQ(attempts_and_time("2"), std::pair(3, duration(4s)));
  EXPECT_EQ(attempts_and_time("9999999999"), std::pair(1, duration(0)));
}

}  // namespace
}  // namespace seawall::test::http
