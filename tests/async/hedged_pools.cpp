// Hedging a blocking operation in a thread pool, and hedging on real threads.

#include <thread>
#include <vector>

#include "async/fixture.hpp"

namespace seawall::test {
namespace {

class hedged_pools : public async_fixture {
 protected:
  ~hedged_pools() override {
    release.step();
    workers.shutdown();
  }

  [[nodiscard]] any_pipeline<reply> policies(const hedge_options& options = {}) const {
    return builder().hedge(options).with(room).with(workers).build();
  }

  const bulkhead room;
  const thread_pool workers{{.threads = 4, .max_queued = 64}};
  progress told_to_stop;

  /// The first attempt takes 100 ms and then ignores its stop token. The others succeed.
  const work first_is_stuck = [this](context& ctx) {
    if (ctx.attempt() > 1) return good;
    const auto guard = ctx.on_cancel([this] { told_to_stop.step(); });
    started.step();
    release.await();
    return bad;
  };
};

TEST_F(hedged_pools, a_blocking_caller_leaves_with_the_winner) {
  const auto mover = in_thread([&] {
    started.await();
    EXPECT_TRUE(clock->await_waiters(1));
    clock->advance(100ms);
  });
  const outcome<reply> result = policies().try_call(first_is_stuck);
  EXPECT_EQ(ending(result), "ok");
  EXPECT_EQ(result.attempts(), 2);
  EXPECT_EQ(told_to_stop.count(), 1);
  EXPECT_EQ(room.snapshot().in_use, 0);
  EXPECT_EQ(workers.snapshot().in_use, 1);
}

TEST_F(hedged_pools, so_does_an_async_one) {
  const watch call = start<work>(policies(), first_is_stuck);
  started.await();
  clock->advance(100ms);
  EXPECT_EQ(call->await(), "ok");
  EXPECT_EQ(told_to_stop.count(), 1);
}

TEST_F(hedged_pools, a_cancelled_caller_leaves_at_once) {
  const auto canceller = in_thread([&] { started.await(), stop.request_stop(); });
  const outcome<reply> result = policies().try_call(first_is_stuck, stoppable());
  EXPECT_EQ(ending(result), "cancelled");
  EXPECT_TRUE(result.maybe_applied());
  EXPECT_EQ(room.snapshot().in_use, 0);
}

TEST_F(hedged_pools, a_submitted_call_is_not_hedged) {
  EXPECT_FALSE(builder().hedge({.delay = 0s}).with(room).with(workers).build().submit(counted));
  workers.shutdown();
  EXPECT_EQ(ran.count(), 1);
}

TEST_F(hedged_pools, an_erased_pipeline_without_a_pool_refuses_a_blocking_call) {
  const any_pipeline<reply> for_async_calls = builder().hedge().with(room).build();
  EXPECT_EQ(start(for_async_calls, answers(good))->state(), "ok");
  expect_raises(
      [&] { for_async_calls.call(succeeding); },
      "seawall: to hedge a blocking operation, add a thread_pool after the hedge, or make the call async");
}

TEST_F(hedged_pools, racing_branches_end_each_call_once_and_leave_nothing_behind) {
  const any_pipeline<reply> racing =
      pipeline_builder("test").hedge({.max_attempts = 3, .delay = 20us}).with(room).with(workers).build();
  const auto unpooled = pipeline_builder("test").hedge({.max_attempts = 3, .delay = 20us}).with(room).build();
  const auto runner = pipeline_builder("test").thread_pool({.threads = 2, .max_queued = 10'000}).build();
  const work first_fails = [](context& ctx) { return ctx.attempt() == 1 ? bad : good; };
  const callback_work elsewhere = [&](context& ctx, const completion<reply>& done) {
    EXPECT_FALSE(runner.submit([done, given = first_fails(ctx)] { done(given); }));
  };
  std::vector<std::jthread> callers;
  for (int thread = 0; thread < 3; ++thread) {
    callers.push_back(in_thread([&] {
      for (int round = 0; round < 300; ++round) {
        EXPECT_EQ(ending(racing.try_call(first_fails)), "ok");
        const std::stop_source source = new_stop_source();
        const watch call = start(unpooled, elsewhere, {.stop = source.get_token()});
        if (round % 2 == 0) std::stop_source(source).request_stop();
        const std::string state = call->await();
        EXPECT_TRUE(state == "ok" || (round % 2 == 0 && state == "cancelled")) << state;
      }
    }));
  }
  callers.clear();
  EXPECT_TRUE(eventually([&] { return room.snapshot().in_use == 0; }));
}

}  // namespace
}  // namespace seawall::test
