// The throttler's options, its counts, and what needs real threads.

#include <vector>

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

TEST(bad_options, of_a_throttle) {
  const auto refused = [](const throttle_options& options, const std::string& message) {
    expect_raises([&] { static_cast<void>(throttler(options)); }, "seawall: throttle." + message);
  };
  refused({.ratio = 1}, "ratio is 1; allowed: 1.1 to 1000");
  refused({.window = 0s}, "window is 0s; allowed: 100ms or more");
  refused({.free_calls = -1}, "free_calls is -1; allowed: 0 or more");
  refused({.min_pass_rate = 0}, "min_pass_rate is 0; allowed: above 0, up to 1");
  expect_raises([] { static_cast<void>(throttler({}, nullptr)); },
                "seawall: throttle.clock is null; allowed: not null");
}

TEST(recent_counts, a_latecomer_does_not_wipe_the_slice_that_took_its_place) {
  detail::recent_counts counts;
  counts.add(13);
  counts.add(3);
  EXPECT_EQ(counts.total(13), 1);
}

TEST(throttlers, count_every_call_once_under_many_threads) {
  const auto clock = std::make_shared<manual_clock>();
  const throttler throttle({}, clock);
  const auto throttled = pipeline_builder("test").with(throttle).build();
  progress accepted;
  std::vector<std::jthread> callers;
  callers.reserve(6);
  for (int index = 0; index < 6; ++index) {
    callers.push_back(in_thread([&, options = call_options{.priority = static_cast<priority>(index % 3)}] {
      for (int call = 0; call < 1000; ++call) {
        if (throttled.try_call(call % 4 == 0 ? succeeding : failing, options).ok()) accepted.step();
        if (call == 500) clock->advance(1s);
      }
    }));
  }
  callers.clear();
  EXPECT_EQ(throttle.snapshot().requests, 6000);
  EXPECT_EQ(throttle.snapshot().accepts, accepted.count());
  EXPECT_LT(throttle.snapshot().pass_rate, 1);
}

}  // namespace
}  // namespace seawall::test
