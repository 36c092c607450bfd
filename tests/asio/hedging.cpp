// Hedged calls on an executor.

#include "fixture.hpp"

namespace seawall::test {
namespace {

class asio_hedging : public on_asio {
 protected:
  const bulkhead room;
  const any_pipeline<int> hedged =
      pipeline_builder("asio").clock(clock).hedge({.max_attempts = 3}).with(room).build();
};

TEST_F(asio_hedging, the_winner_cancels_what_the_losers_await) {
  const caller& call =
      start(hedged, [](context& ctx) { return ctx.attempt() < 3 ? hanging(ctx) : answering(ctx); });
  advance(100ms);
  EXPECT_EQ(room.snapshot().in_use, 2);
  advance(100ms);
  ASSERT_TRUE(call.result);
  EXPECT_EQ(call.result->value(), 3);
  EXPECT_EQ(room.snapshot().in_use, 0);
  run();
}

TEST_F(asio_hedging, the_delay_is_a_timer_of_the_executor) {
  const any_pipeline<int> in_real_time = pipeline_builder("asio").hedge({.delay = 1ms}).with(room).build();
  const caller& call =
      start(in_real_time, [](context& ctx) { return ctx.attempt() < 2 ? hanging(ctx) : answering(ctx); });
  run();
  EXPECT_EQ(call.result->value(), 2);
}

TEST_F(asio_hedging, the_callers_slot_cancels_every_attempt) {
  caller& call = start(hedged, hanging);
  advance(100ms);
  call.cancel();
  run();
  EXPECT_EQ(call.code(), errc::cancelled);
  EXPECT_EQ(call.result->attempts(), 2);
}

TEST_F(asio_hedging, destroying_the_context_frees_every_attempt) {
  const caller& call = start(hedged, hanging);
  advance(100ms);
  destroy_loop();
  EXPECT_EQ(room.snapshot().in_use, 0);
  EXPECT_TRUE(call.handler.expired());
  EXPECT_EQ(clock->pending_timers(), 0U);
}

}  // namespace
}  // namespace seawall::test
