// The fence in memory.

#include "seawall/fence.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

bool gets_past(const fence& guard, fencing_token token) {
  bool ran = false;
  const bool written = guard.write(token, [&] { ran = true; });
  EXPECT_EQ(written, ran);
  return written;
}

TEST(fences, refuse_only_a_token_below_one_that_any_copy_has_seen) {
  const fence guard;
  EXPECT_TRUE(gets_past(guard, 0));
  EXPECT_TRUE(gets_past(fence(guard), 34));
  EXPECT_FALSE(gets_past(guard, 33));
  EXPECT_TRUE(gets_past(guard, 34));
  EXPECT_EQ(guard.highest(), 34U);
  EXPECT_TRUE(gets_past(fence(), 33));
}

TEST(fences, take_signed_and_unsigned_tokens_up_to_their_largest_but_no_negative_one) {
  const fence guard;
  expect_raises([&] { gets_past(guard, -1); }, "seawall: fence.token is -1; allowed: 0 or more");
  EXPECT_TRUE(gets_past(guard, std::numeric_limits<std::int64_t>::max()));
  EXPECT_TRUE(gets_past(guard, std::numeric_limits<std::uint64_t>::max()));
  EXPECT_FALSE(gets_past(guard, std::numeric_limits<std::uint64_t>::max() - 1));
  EXPECT_FALSE(gets_past(guard, std::numeric_limits<std::int64_t>::max()));
}

TEST(fences, let_a_write_use_the_fence) {
  const fence guard;
  EXPECT_TRUE(
      guard.write(2, [&] { EXPECT_TRUE(gets_past(guard, guard.highest()) && !gets_past(guard, 1)); }));
}

#ifdef __cpp_exceptions
TEST(fences, keep_the_token_of_a_write_that_threw) {
  const fence guard;
  const auto fail = [] { throw std::runtime_error("half written"); };
  expect_raises<std::runtime_error>([&] { static_cast<void>(guard.write(2, fail)); }, "half written");
  in_thread([&] { EXPECT_TRUE(!gets_past(guard, 1) && gets_past(guard, 2)); });
}
#endif

TEST(fences, never_let_a_lower_tokens_write_follow_a_higher_ones) {
  const fence guard;
  std::vector<int> written;
  {
    std::vector<std::jthread> writers(4);
    for (std::jthread& writer : writers) {
      writer = in_thread([&] {
        for (int token = 1; token <= 50; ++token) {
          static_cast<void>(guard.write(token, [&] { std::this_thread::yield(), written.push_back(token); }));
        }
      });
    }
  }
  EXPECT_TRUE(std::is_sorted(written.begin(), written.end()));
  EXPECT_EQ(written.back(), 50);
}

}  // namespace
}  // namespace seawall::test
