// Any `std::chrono` duration becomes nanoseconds, saturating where a plain conversion would overflow.

#include <cstdint>
#include <limits>

#include "support/unit.hpp"

namespace seawall::test {
namespace {

using std::chrono::hours;
using float_seconds = std::chrono::duration<double>;

duration converted(any_duration length) {
  return length;
}

TEST(time_arithmetic, converts_exactly_what_fits) {
  EXPECT_EQ(converted({}), 0ns);
  EXPECT_EQ(converted(-3ms), -3'000'000ns);
  EXPECT_EQ(converted(1.5s), 1500ms);
  EXPECT_EQ(converted(std::chrono::duration<std::int8_t, std::ratio<3600>>(127)), 127h);
  EXPECT_EQ(converted(9'223'372'036s), 9'223'372'036'000'000'000ns);
  EXPECT_EQ(converted(duration::max() - 1ns), duration::max() - 1ns);
}

TEST(time_arithmetic, rounds_to_the_nearest_nanosecond) {
  EXPECT_EQ(converted(float_seconds(0.3)), 300ms);
  EXPECT_EQ(converted(std::chrono::duration<int, std::pico>(1499)), 1ns);
  EXPECT_EQ(converted(std::chrono::duration<int, std::pico>(-1501)), -2ns);
  EXPECT_EQ(converted(std::chrono::duration<int, std::ratio<1, 3>>(2)), 666'666'667ns);
}

TEST(time_arithmetic, saturates_what_does_not_fit) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  for (const duration huge :
       {converted(9'223'372'037s), converted(hours::max()), converted(std::chrono::years::max()),
        converted(std::chrono::milliseconds::max()), converted(float_seconds(1e300)),
        converted(std::chrono::duration<std::uint64_t, std::nano>::max()),
        converted(float_seconds(infinity))}) {
    EXPECT_EQ(huge, duration::max());
  }
  EXPECT_EQ(converted(hours::min()), duration::min());
  EXPECT_EQ(converted(float_seconds(-infinity)), duration::min());
}

TEST(time_arithmetic, a_deadline_saturates_at_never) {
  const time_point start(1h);
  EXPECT_EQ(detail::after(start, 1s), time_point(3601s));
  EXPECT_EQ(detail::after(start, duration::max() - 1h - 1ns), time_point::max() - 1ns);
  EXPECT_EQ(detail::after(start, duration::max()), time_point::max());
  EXPECT_EQ(detail::until(start, time_point::min()), 0ns);
  EXPECT_EQ(detail::scaled(duration::max(), 1), duration::max());
  EXPECT_EQ(detail::scaled(1h, 1e300), duration::max());
}

}  // namespace
}  // namespace seawall::test
