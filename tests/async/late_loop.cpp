// Calls that wait at a rate limiter, and are woken late: the event loop was busy, or the process paused.

#include <algorithm>
#include <vector>

#include "async/fixture.hpp"
#include "async/test_loop.hpp"

namespace seawall::test {
namespace {

class a_late_loop : public async_fixture {
 protected:
  template <class Pipeline>
  void queue_calls(const Pipeline& policies, int count, time_point deadline = time_point::max()) {
    const callback_work noted = [this](context&, const completion<reply>& done) {
      starts.push_back(now());
      done(good);
    };
    for (int call = 0; call < count; ++call) {
      calls.push_back(start(policies, noted, {.deadline = deadline, .scheduler = loop}));
    }
  }

  void turn_loop_after(duration pause, int times = 1) {
    for (int turn = 0; turn < times; ++turn) {
      clock->advance(pause);
      loop->run_posted();
    }
  }

  [[nodiscard]] int ended_as(const std::string& state) const {
    return static_cast<int>(
        std::ranges::count_if(calls, [&](const watch& call) { return call->state() == state; }));
  }

  [[nodiscard]] int most_starts_within(duration span) const {
    std::ptrdiff_t most = 0;
    for (auto first = starts.begin(); first != starts.end(); ++first) {
      most = std::max(most, std::lower_bound(first, starts.end(), *first + span) - first);
    }
    return static_cast<int>(most);
  }

  std::shared_ptr<test_loop> loop = std::make_shared<test_loop>();
  std::vector<watch> calls;
  std::vector<duration> starts;
};

TEST_F(a_late_loop, starts_waiting_calls_at_the_rate_even_after_a_pause_longer_than_max_wait) {
  for (const int rate : {10, 100, 1000}) {
    const duration interval = duration(1s) / rate;
    const rate_limit_options quota{
        .permits = static_cast<double>(rate), .burst = 3, .max_wait = 50 * interval};
    for (const bool keyed : {false, true}) {
      calls.clear();
      keyed ? queue_calls(builder().per_key<rate_limiter>(quota).build(), 50)
            : queue_calls(builder().rate_limit(quota).build(), 50);
      starts.clear();
      turn_loop_after(1min);
      turn_loop_after(interval, 44);
      EXPECT_EQ(ended_as("ok"), 50);
      EXPECT_EQ(most_starts_within(1ns), 3);
      EXPECT_EQ(most_starts_within(10 * interval), 12);
    }
  }
}

TEST_F(a_late_loop, sends_the_calls_that_missed_their_turn_behind_those_that_did_not) {
  queue_calls(builder().rate_limit({.permits = 10, .max_wait = 1min}).build(), 20);
  turn_loop_after(560ms);
  turn_loop_after(10ms, 200);
  EXPECT_EQ(ended_as("ok"), 20);
  EXPECT_EQ(most_starts_within(1ns), 1);
  EXPECT_EQ(starts.back(), 2300ms);
}

TEST_F(a_late_loop, refuses_a_call_whose_next_turn_is_past_its_deadline) {
  queue_calls(builder().rate_limit({.permits = 1, .max_wait = 1min}).build(), 5, time_point(11500ms));
  turn_loop_after(10s);
  turn_loop_after(1s);
  EXPECT_EQ(ended_as("ok"), 3);
  EXPECT_EQ(ended_as("rate_limited"), 2);
}

TEST_F(a_late_loop, that_is_a_little_late_loses_no_permit) {
  queue_calls(builder().rate_limit({.permits = 1000, .max_wait = 1min}).build(), 101);
  turn_loop_after(5ms, 20);
  EXPECT_EQ(ended_as("ok"), 101);
}

TEST_F(a_late_loop, that_is_late_every_time_starves_no_call) {
  queue_calls(builder().rate_limit({.permits = 1000, .max_wait = 1min}).build(), 200);
  turn_loop_after(20ms, 20);
  EXPECT_EQ(ended_as("ok"), 200);
  EXPECT_LE(most_starts_within(20ms), 21);
}

}  // namespace
}  // namespace seawall::test
