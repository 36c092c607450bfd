// An async call that hands a blocking operation to a thread pool.

#include "async/fixture.hpp"
#include "async/test_loop.hpp"

namespace seawall::test {
namespace {

class pool_wait : public async_fixture {
 protected:
  // The work uses this fixture's members too.
  ~pool_wait() override {
    release.step();
    pool.shutdown();
  }

  [[nodiscard]] auto pooled() const { return builder().with(permits).timeout(10s).with(pool).build(); }

  std::thread::id worker;
  std::stop_token token;
  const work stuck = [this](context& ctx) {
    worker = std::this_thread::get_id();
    token = ctx.stop_token();
    return stuck_after(0s)(ctx);
  };
};

TEST_F(pool_wait, goes_on_in_the_worker_without_a_scheduler) {
  awaiting call(co_try_call(pooled(), stuck));
  EXPECT_EQ(call->state(), "in flight");
  release.step();
  pool.shutdown();
  EXPECT_EQ(call->state(), "failed");
  EXPECT_EQ(call->thread, worker);
}

TEST_F(pool_wait, goes_on_in_the_scheduler_if_there_is_one) {
  const auto loop = std::make_shared<test_loop>();
  const watch call = start<work>(pooled(), stuck, {.scheduler = loop});
  release.step();
  pool.shutdown();
  EXPECT_EQ(call->state(), "in flight");
  loop->run_posted();
  EXPECT_EQ(call->state(), "failed");
}

TEST_F(pool_wait, walks_away_at_the_deadline) {
  const watch call = start<work>(pooled(), stuck);
  started.await();
  clock->advance(10s);
  ASSERT_EQ(call->state(), "timed_out");
  EXPECT_TRUE(call->result->maybe_applied());
  EXPECT_TRUE(token.stop_requested());
  EXPECT_EQ(permits.snapshot().in_use, 0);
  EXPECT_EQ(pool.snapshot().in_use, 1);
  release.step();
  pool.shutdown();
  EXPECT_EQ(call->state(), "timed_out");
}

TEST_F(pool_wait, walks_away_when_cancelled) {
  const watch call = start<work>(pooled(), stuck, stoppable());
  started.await();
  stop.request_stop();
  settle();
  EXPECT_EQ(call->state(), "cancelled");
  EXPECT_TRUE(token.stop_requested());
}

TEST_F(pool_wait, work_that_expires_in_the_queue_never_starts) {
  occupy_pool();
  const watch call = start<work>(pooled(), counted);
  clock->advance(10s);
  release.step();
  pool.shutdown();
  ASSERT_EQ(call->state(), "timed_out");
  EXPECT_FALSE(call->result->maybe_applied());
  EXPECT_EQ(ran.count(), 0);
}

TEST_F(pool_wait, a_full_pool_refuses_at_once) {
  occupy_pool();
  const auto policies = builder().with(pool).build();
  const watch queued[] = {start<work>(policies, counted), start<work>(policies, counted)};
  EXPECT_EQ(start<work>(policies, counted)->state(), "bulkhead_full");
  release.step();
  for (const watch& call : queued) EXPECT_EQ(call->await(), "ok");
}

TEST_F(pool_wait, a_retry_outside_finds_the_only_slot_free) {
  const auto policies =
      builder().retry({.max_attempts = 50, .backoff = constant(0s)}).thread_pool({1}).build();
  const watch call = start<work>(policies, failing);
  ASSERT_EQ(call->await(), "failed");
  EXPECT_EQ(call->result->attempts(), 50);
}

// Waiting would block the thread that drives the call, here for ever.
TEST_F(pool_wait, the_last_owner_of_a_pool_does_not_wait_for_work_that_it_left) {
  const auto stages = std::make_shared<progress>();
  const work outlasts = [stages](context&) { return stages->step(), stages->await(2), stages->step(), good; };
  const watch call = start<work>(builder().timeout(10s).thread_pool({1}).build(), outlasts);
  stages->await(1);
  clock->advance(10s);
  EXPECT_EQ(call->state(), "timed_out");
  stages->step();
  stages->await(3);
}

TEST_F(pool_wait, any_pipeline_refuses_an_async_operation) {
  const any_pipeline<reply> policies = builder().with(pool).build();
  expect_refused([&] { return start(policies, held); }, "seawall: a thread pool runs blocking operations");
  EXPECT_TRUE(pending.empty());
}

}  // namespace
}  // namespace seawall::test
