// A call that waits for a thread pool, and walks away from it at its deadline or on cancellation.

#include <stop_token>
#include <thread>

#include "support/pool_fixture.hpp"

namespace seawall::test {
namespace {

class pool_calls : public pool_fixture {
 protected:
  const pipeline<timeout, thread_pool> timed = builder().timeout(1s).with(pool).build();
};

TEST_F(pool_calls, run_on_another_thread_with_the_calls_deadline_and_options) {
  const work looks = [caller = std::this_thread::get_id()](context& ctx) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    EXPECT_EQ(ctx.remaining(), 1s);
    EXPECT_FALSE(ctx.idempotent());
    ctx.report(verdict::not_sent(2s));
    return reply{std::string(ctx.idempotency_key())};
  };
  const auto result = timed.try_call(looks, {.idempotent = false, .idempotency_key = "k1"});
  EXPECT_EQ(ending(result), "k1");
  EXPECT_EQ(result.verdict(), verdict::not_sent(2s));
  EXPECT_FALSE(result.maybe_applied());
}

TEST_F(pool_calls, one_after_another_always_find_the_one_thread_free) {
  const auto policies = builder().thread_pool({.threads = 1}).build();
  for (int call = 0; call < 1000; ++call) ASSERT_EQ(ending(policies.try_call(succeeding)), "ok");
}

TEST_F(pool_calls, work_that_fails_after_its_caller_left_is_one_failure_and_keeps_its_slot) {
  progress answered;
  const circuit_breaker breaker({.trip = consecutive_failures{3}}, clock);
  const auto policies = builder()
                            .fallback([&] { return answered.step(), reply{"spare"}; })
                            .with(breaker)
                            .timeout(1s)
                            .with(pool)
                            .build();
  const auto result = policies.try_call(stuck_after(1s));
  EXPECT_EQ(ending(result), "spare");
  EXPECT_EQ(result.attempts(), 1);
  EXPECT_TRUE(result.maybe_applied());
  clock->advance(2s);
  EXPECT_EQ(pool.snapshot().in_use, 1);
  release.step();
  pool.shutdown();
  EXPECT_EQ(pool.snapshot().in_use, 0);
  EXPECT_EQ(answered.count(), 1);
  EXPECT_EQ(breaker.snapshot().failures, 1);
}

TEST_F(pool_calls, the_pool_owns_a_copy_of_the_callable_and_its_context_until_the_work_ends) {
  auto captured = std::make_shared<int>();
  const std::weak_ptr<int> watched = captured;
  std::string seen;
  {
    const work outlives = [&, stuck = stuck_after(1s), captured = std::move(captured)](context& ctx) {
      stuck(ctx);
      seen = std::string(ctx.idempotency_key()) + (ctx.stop_token().stop_requested() ? " stopped" : "");
      return reply{"late", verdict::success(), captured};
    };
    const auto policies = builder().timeout(1s).with(pool).build();
    EXPECT_EQ(ending(policies.try_call(outlives, {.idempotency_key = "k1"})), "timed_out");
  }
  EXPECT_FALSE(watched.expired());
  release.step();
  pool.shutdown();
  EXPECT_EQ(seen, "k1 stopped");
  EXPECT_TRUE(watched.expired());
}

TEST_F(pool_calls, a_late_value_is_a_timeout_whichever_thread_is_quicker) {
  const work late = [this](context& ctx) { return clock->advance(1s), succeeding(ctx); };
  for (int call = 0; call < 200; ++call) {
    const auto result = timed.try_call(late, {.idempotent = false});
    ASSERT_EQ(ending(result), "timed_out");
    ASSERT_TRUE(result.maybe_applied());
  }
}

TEST_F(pool_calls, work_that_expires_or_is_cancelled_in_the_queue_never_starts) {
  occupy_pool();
  for (const bool cancels : {false, true}) {
    std::stop_source source = new_stop_source();
    const auto ender = in_thread([&] {
      EXPECT_TRUE(clock->await_waiters(1));
      cancels ? static_cast<void>(source.request_stop()) : clock->advance(1s);
    });
    const auto result = timed.try_call(counted, {.stop = source.get_token()});
    EXPECT_EQ(ending(result), cancels ? "cancelled" : "timed_out");
    EXPECT_FALSE(result.maybe_applied());
    EXPECT_EQ(pool.snapshot().queued, 0);
  }
  release.step();
  pool.shutdown();
  EXPECT_EQ(ran.count(), 0);
}

TEST_F(pool_calls, cancelling_a_parent_frees_the_caller_and_still_reaches_the_work) {
  std::stop_source source = new_stop_source();
  bool stopped = false;
  const work child = [&](context& ctx) {
    source.request_stop();
    release.await();
    stopped = ctx.stop_token().stop_requested();
    return reply{};
  };
  const work parent = [&](context& ctx) { return reply{ending(timed.try_call(child, {.parent = &ctx}))}; };
  EXPECT_EQ(builder().build().call(parent, {.stop = source.get_token()}).text, "cancelled");
  release.step();
  pool.shutdown();
  EXPECT_TRUE(stopped);
}

TEST_F(pool_calls, policies_inside_hold_their_permits_until_the_work_ends_and_then_stop) {
  const bulkhead limit;
  const auto policies = builder().timeout(1s).with(pool).retry().with(limit).build();
  EXPECT_EQ(ending(policies.try_call(stuck_after(1s))), "timed_out");
  EXPECT_EQ(limit.snapshot().in_use, 1);
  release.step();
  pool.shutdown();
  EXPECT_EQ(limit.snapshot().in_use, 0);
  EXPECT_EQ(started.count(), 1);
}

TEST_F(pool_calls, a_deadline_that_both_threads_see_is_reported_once) {
  progress expiries;
  const auto listener = [&](const event& told) {
    if (told.kind == event_kind::timed_out) expiries.step();
  };
  const auto policies = builder().on_event(listener).timeout(1s).with(pool).build();
  EXPECT_EQ(ending(policies.try_call(stuck_after(1s))), "timed_out");
  release.step();
  pool.shutdown();
  EXPECT_EQ(expiries.count(), 1);
}

TEST_F(pool_calls, the_callers_deadline_passing_in_the_queue_is_not_the_dependencys_fault) {
  occupy_pool();
  const circuit_breaker breaker({}, clock);
  const auto ender = in_thread([&] {
    EXPECT_TRUE(clock->await_waiters(1));
    clock->advance(1s);
  });
  const auto policies = builder().with(breaker).with(pool).build();
  EXPECT_EQ(ending(policies.try_call(counted, {.deadline = time_point(1s)})), "timed_out");
  EXPECT_EQ(breaker.snapshot().calls, 0);
}

#ifdef __cpp_exceptions
TEST_F(pool_calls, bring_back_the_works_exception) {
  const work throws_range = [](context&) -> reply { throw std::out_of_range("row 7"); };
  const auto result = timed.try_call(throws_range);
  pool.shutdown();
  EXPECT_EQ(ending(result), "threw row 7");
}
#endif

}  // namespace
}  // namespace seawall::test
