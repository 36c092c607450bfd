// Destroying a coroutine that is suspended in a call. The fixture checks that no timer is left.

#include "async/fixture.hpp"

namespace seawall::test {
namespace {

using destroying = async_fixture;

TEST_F(destroying, in_an_attempt_destroys_its_awaitable_and_frees_the_permit) {
  std::stop_token token;
  awaiting call(standard(), [&](context& ctx) { return token = ctx.stop_token(), suspended(ctx); });
  EXPECT_EQ(remote.waiting(), 1);
  call.destroy();
  EXPECT_EQ(remote.waiting(), 0);
  EXPECT_TRUE(token.stop_requested());
  EXPECT_EQ(permits.snapshot().in_use, 0);
  EXPECT_EQ(breaker.snapshot().failures, 0);
  EXPECT_EQ(call->state(), "in flight");
}

TEST_F(destroying, in_an_attempt_that_has_ignored_its_deadline_frees_the_permit) {
  awaiting call(standard(), suspended);
  clock->advance(1min);
  call.destroy();
  EXPECT_EQ(remote.waiting(), 0);
  EXPECT_EQ(permits.snapshot().in_use, 0);
}

TEST_F(destroying, in_a_backoff_frees_the_timer_and_the_operation) {
  const auto captured = std::make_shared<int>();
  awaiting call(standard(), [captured](context&) { return ready(bad); });
  EXPECT_EQ(clock->pending_timers(), 1U);
  call.destroy();
  EXPECT_EQ(clock->pending_timers(), 0U);
  EXPECT_EQ(captured.use_count(), 1);
}

TEST_F(destroying, in_a_queue_leaves_it) {
  awaiting holder(standard(), suspended);
  awaiting call(standard(), suspended, {.deadline = clock->now() + 1h});
  EXPECT_EQ(permits.snapshot().queued, 1);
  call.destroy();
  EXPECT_EQ(permits.snapshot().queued, 0);
  EXPECT_EQ(permits.snapshot().in_use, 1);
}

TEST_F(destroying, with_a_permit_on_its_way_passes_it_on) {
  awaiting holder(standard(), suspended);
  awaiting call(standard(), suspended);
  const watch next = start(standard(), answers(good));
  remote.let_one_through();
  call.destroy();
  settle();
  EXPECT_EQ(next->state(), "ok");
  EXPECT_EQ(remote.waiting(), 0);
  EXPECT_EQ(permits.snapshot().in_use, 0);
}

TEST_F(destroying, a_probe_frees_its_slot) {
  for (int failure = 0; failure < 5; ++failure) start(standard(), answers(bad), {.idempotent = false});
  clock->advance(1min);
  awaiting probe(standard(), suspended);
  EXPECT_EQ(start(standard(), answers(good))->state(), "circuit_open");
  probe.destroy();
  EXPECT_EQ(breaker.state(), circuit_state::half_open);
  EXPECT_EQ(start(standard(), answers(good))->state(), "ok");
}

TEST_F(destroying, in_a_pool_wait_tells_the_work_to_stop) {
  std::stop_token token;
  const work stuck = [&](context& ctx) { return token = ctx.stop_token(), stuck_after(0s)(ctx); };
  awaiting call(co_try_call(builder().with(permits).timeout(10s).with(pool).build(), stuck));
  started.await();
  call.destroy();
  EXPECT_TRUE(token.stop_requested());
  EXPECT_EQ(permits.snapshot().in_use, 0);
  EXPECT_EQ(pool.snapshot().in_use, 1);
  release.step();
  pool.shutdown();
}

TEST_F(destroying, in_a_pools_queue_takes_the_work_back) {
  occupy_pool();
  awaiting call(co_try_call(builder().with(pool).build(), counted));
  call.destroy();
  EXPECT_EQ(pool.snapshot().queued, 0);
  release.step();
  pool.shutdown();
  EXPECT_EQ(ran.count(), 0);
}

TEST_F(destroying, a_parent_ends_the_call_that_it_awaits) {
  const auto inner = standard();
  awaiting call(builder().build(), [&](context& ctx) -> task<reply> {
    const call_options options{.parent = &ctx};
    co_return co_await co_call(inner, suspended, options);
  });
  EXPECT_EQ(permits.snapshot().in_use, 1);
  call.destroy();
  EXPECT_EQ(remote.waiting(), 0);
  EXPECT_EQ(permits.snapshot().in_use, 0);
}

TEST_F(destroying, from_a_listener_ends_the_call_at_any_event) {
  for (const event_kind fatal :
       {event_kind::attempt_failed, event_kind::retry_scheduled, event_kind::call_failed}) {
    std::optional<awaiting> call;
    const auto destroys = [&](const event& told) {
      if (told.kind == fatal) call->destroy();
    };
    breaker.reset();
    call.emplace(standard(builder().on_event(destroys)),
                 [&](context& ctx) { return ctx.attempt() == 1 ? suspended(ctx) : ready(bad); });
    next_reply = bad;
    remote.let_one_through();
    clock->advance(1min);
    EXPECT_EQ((*call)->state(), "in flight") << fatal;
    EXPECT_EQ(permits.snapshot().in_use, 0);
  }
}

// As when the operation holds the last reference to the session that owns the coroutine.
TEST_F(destroying, with_the_operation_is_not_followed_by_resuming) {
  std::optional<awaiting> call;
  std::shared_ptr<void> session(nullptr, [&](void*) { call->destroy(); });
  call.emplace(standard(), [this, session](context& ctx) { return suspended(ctx); });
  session.reset();
  remote.let_one_through();
  EXPECT_EQ((*call)->state(), "in flight");
}

}  // namespace
}  // namespace seawall::test
