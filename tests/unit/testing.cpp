// The manual clock, in both of its modes.

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

class manual_time : public unit {
 protected:
  void note_after(duration delay, char name) {
    clock->call_after(delay, [this, name] { log += name + std::to_string(now() / 1s) + " "; });
  }

  std::string log;
};

TEST_F(manual_time, starts_at_zero_and_moves_only_when_told) {
  EXPECT_EQ(now(), 0s);
  clock->advance(1500ms);
  clock->sleep_for(1ns);
  EXPECT_EQ(now(), 1500ms + 1ns);
}

TEST_F(manual_time, saturates_and_never_runs_backwards) {
  clock->advance(std::chrono::hours::max());
  const duration end = now();
  clock->advance(std::chrono::hours::max());
  EXPECT_GT(end, std::chrono::years(290));
  EXPECT_EQ(now(), end);
  expect_raises([&] { clock->advance(-1s); }, "seawall: manual_clock.advance is -1s; allowed: 0s or more");
}

TEST_F(manual_time, timers_fire_in_order_and_each_sees_its_own_time) {
  note_after(3s, 'a');
  note_after(1s, 'b');
  note_after(3s, 'c');
  note_after(6s, 'd');
  clock->call_after(2s, [&] { note_after(2s, 'e'); });
  clock->advance(5s);
  EXPECT_EQ(log, "b1 a3 c3 e4 ");
  EXPECT_EQ(clock->pending_timers(), 1U);
  EXPECT_EQ(now(), 5s);
}

TEST_F(manual_time, many_timers_set_out_of_order_fire_in_order) {
  std::string expected;
  for (int timer = 0; timer < 1000; ++timer) {
    note_after(1s * (timer * 387 % 1000), 't');
    expected += 't' + std::to_string(timer) + " ";
  }
  clock->sleep_for(999s);
  EXPECT_EQ(log, expected);
}

TEST_F(manual_time, a_timer_may_move_the_clock_past_the_end_of_the_advance) {
  clock->call_after(1s, [&] { clock->sleep_for(9s); });
  note_after(4s, 'a');
  clock->advance(2s);
  EXPECT_EQ(log, "a4 ");
  EXPECT_EQ(now(), 10s);
}

TEST_F(manual_time, an_action_that_never_ran_is_destroyed_with_the_clock) {
  const auto held = std::make_shared<int>();
  clock->call_after(1s, [held] { ++*held; });
  clock.reset();
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_EQ(*held, 0);
}

TEST_F(manual_time, in_blocking_mode_a_backoff_lasts_until_the_clock_is_advanced) {
  clock = std::make_shared<manual_clock>(manual_clock::mode::blocking);
  EXPECT_FALSE(clock->await_waiters(1, 0s));
  progress attempts;
  const work counts = [&](context& ctx) { return attempts.step(), failing(ctx); };
  auto caller = in_thread([&] { builder().retry({.backoff = constant(1s)}).build().call(counts); });
  for (int made = 1; made <= 2; ++made) {
    EXPECT_TRUE(clock->await_waiters(1));
    clock->advance(1s - 1ns);
    EXPECT_TRUE(clock->await_waiters(1));
    EXPECT_EQ(attempts.count(), made);
    clock->advance(1ns);
  }
  caller.join();
  EXPECT_EQ(attempts.count(), 3);
  EXPECT_EQ(now(), 2s);
}

TEST(test_frameworks, print_values_by_name) {
  EXPECT_EQ(::testing::PrintToString(stop_reason::budget), "budget");
  EXPECT_EQ(::testing::PrintToString(rejection{errc::circuit_open, 5ns}), "circuit_open (retry after 5ns)");
  EXPECT_EQ(::testing::PrintToString(verdict::not_sent()), "not_sent (retry after 0ns)");
}

}  // namespace
}  // namespace seawall::test
