// Where a call goes on: in a user's scheduler, in a manual clock, or in the real clock's timer thread.

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <iterator>
#include <stdexcept>

#include "async/fixture.hpp"
#include "async/test_loop.hpp"

namespace seawall::test {
namespace {

class users_scheduler : public async_fixture {
 protected:
  ~users_scheduler() override { EXPECT_EQ(loop->timers(), 0); }

  /// On the real clock, or the loop would not be asked for timers.
  [[nodiscard]] auto looped(duration backoff = 1h, duration limit = 1h) const {
    const auto settings = pipeline_builder("test").scheduler(loop);
    return settings.retry({.backoff = constant(backoff)}).with(breaker).with(permits).timeout(limit).build();
  }

  std::shared_ptr<test_loop> loop = std::make_shared<test_loop>();
  const std::thread::id loops_thread = std::this_thread::get_id();
};

TEST_F(users_scheduler, runs_what_follows_a_completion_a_permit_and_a_cancellation) {
  const watch holder = start(looped(), held);
  const watch waiter = start(looped(), answers(good));
  const watch cancelled = start(looped(), answers(good), stoppable());
  in_thread([&] { pending[0](good), stop.request_stop(); }).join();
  for (const watch& call : {holder, waiter, cancelled}) EXPECT_EQ(call->state(), "in flight");
  loop->run_posted();
  EXPECT_EQ(holder->state(), "ok");
  EXPECT_EQ(waiter->state(), "ok");
  EXPECT_EQ(cancelled->state(), "cancelled");
}

TEST_F(users_scheduler, runs_what_follows_a_deadline_and_a_backoff) {
  const auto hangs = [&](context&, const completion<reply>& done) {
    EXPECT_EQ(std::this_thread::get_id(), loops_thread);
    done.on_cancel([this, done] {
      EXPECT_EQ(std::this_thread::get_id(), loops_thread);
      done(bad);
    });
  };
  const watch call = start(looped(5ms, 5ms), hangs);
  ASSERT_TRUE(loop->run_until([&] { return call->ends.count() != 0; }));
  EXPECT_EQ(call->state(), "timed_out");
  EXPECT_EQ(call->thread, loops_thread);
}

TEST_F(users_scheduler, is_not_used_by_a_call_that_ends_inline) {
  loop->before_post = [] { ADD_FAILURE(); };
  loop->before_timer = [](const scheduler::task&) { ADD_FAILURE(); };
  EXPECT_EQ(start(looped(0s), answers(bad), stoppable())->state(), "failed");
}

TEST_F(users_scheduler, of_the_call_takes_the_place_of_the_pipelines) {
  const auto other = std::make_shared<test_loop>();
  const watch call = start(looped(), held, {.scheduler = other});
  EXPECT_EQ(other->timers(), 1);
  pending[0](good);
  loop->run_posted();
  EXPECT_EQ(call->state(), "in flight");
  other->run_posted();
  EXPECT_EQ(call->state(), "ok");
}

TEST_F(users_scheduler, a_timer_that_fires_early_is_set_again_and_none_is_longer_than_a_day) {
  const watch call = start(looped(100h, 100h), held, stoppable());
  for (const char* const phase : {"attempt", "backoff"}) {
    loop->last_delay = {};
    loop->fire_timer();
    EXPECT_EQ(loop->timers(), 1) << phase;
    EXPECT_EQ(loop->last_delay, 24h) << phase;
    EXPECT_EQ(pending.size(), 1U) << phase;
    pending[0](bad);
    loop->run_posted();
  }
  stop.request_stop();
  loop->run_posted();
  EXPECT_EQ(call->state(), "cancelled");
}

TEST_F(users_scheduler, a_task_does_no_harm_twice_or_after_its_call) {
  std::optional<scheduler::task> kept;
  loop->before_timer = [&](const scheduler::task& next) { kept = next; };
  const watch call = start(looped(), held);
  const scheduler::task first = kept.value();
  first();
  first();
  pending[0](good);
  loop->run_posted();
  pending.clear();
  first();
  first.abandon();
  EXPECT_EQ(call->state(), "ok");
}

TEST_F(users_scheduler, abandoning_frees_everything_and_tells_nobody) {
  const watch in_backoff = start(looped(), answers(bad));
  awaiting in_attempt(looped(), suspended);
  const watch in_queue = start(looped(), held);
  loop->shut_down();
  EXPECT_EQ(in_backoff->state(), "in flight");
  EXPECT_EQ(in_attempt->state(), "in flight");
  EXPECT_EQ(in_queue->state(), "in flight");
  EXPECT_EQ(in_backoff.use_count() + in_queue.use_count(), 2) << "the callbacks are destroyed";
  EXPECT_EQ(remote.waiting(), 0);
  EXPECT_TRUE(pending.empty());
  EXPECT_EQ(permits.snapshot().in_use + permits.snapshot().queued, 0);
}

TEST_F(users_scheduler, an_abandoned_attempt_is_stopped_and_ends_without_the_loop) {
  std::stop_token token;
  const watch call = start(looped(), [&](context& ctx, const completion<reply>& done) {
    token = ctx.stop_token();
    held(ctx, done);
  });
  loop->shut_down();
  EXPECT_TRUE(token.stop_requested());
  EXPECT_EQ(permits.snapshot().in_use, 1);
  loop->before_post = [] { ADD_FAILURE(); };
  pending[0](good);
  EXPECT_EQ(permits.snapshot().in_use, 0);
  EXPECT_EQ(call->state(), "in flight");
}

TEST_F(users_scheduler, a_call_abandoned_as_it_starts_tells_nobody) {
  loop->before_timer = [](const scheduler::task& next) { next.abandon(); };
  const watch call = start(looped(), answers(bad));
  EXPECT_EQ(call->state(), "in flight");
  EXPECT_EQ(call.use_count(), 1);
}

#ifdef __cpp_exceptions
TEST_F(users_scheduler, a_timer_that_cannot_be_set_ends_the_call_with_that_exception) {
  loop->before_timer = [](const scheduler::task&) { throw std::runtime_error("no timers"); };
  EXPECT_EQ(start(looped(), answers(bad))->state(), "threw no timers");

  const auto heeds = [](context&, const completion<reply>& done) { done.on_cancel([done] { done(bad); }); };
  EXPECT_EQ(start(looped(), heeds)->state(), "threw no timers");
  EXPECT_EQ(breaker.snapshot().failures, 1);
  EXPECT_EQ(permits.snapshot().in_use, 0);
}

TEST_F(users_scheduler, a_task_that_cannot_be_posted_runs_where_it_is) {
  loop->before_post = [] { throw std::runtime_error("full"); };
  const watch holder = start(looped(), held);
  const watch waiter = start(looped(), answers(good));
  pending[0](good);
  EXPECT_EQ(holder->state(), "ok");
  EXPECT_EQ(waiter->state(), "ok");
}
#endif

#ifdef __linux__
class timer_thread : public users_scheduler {
 protected:
  [[noreturn]] void report_thread_starts() {
    const auto threads = [] {
      return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    };
    const auto hangs = [](context&, const completion<reply>& done) { done.on_cancel([done] { done(bad); }); };
    const auto before = threads();
    const watch call = start(looped(1ms, 1ms), hangs, stoppable());
    const bool ended = loop->run_until([&] { return call->ends.count() != 0; });
    std::cerr << ended << " with " << (threads() > before);
    start(standard(pipeline_builder("test")), answers(bad));
    std::cerr << ", without " << (threads() > before);
    std::_Exit(0);
  }
};

// In a new process, where no other test has started it.
TEST_F(timer_thread, is_not_started_for_calls_that_have_a_scheduler) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(report_thread_starts(), ::testing::ExitedWithCode(0), "1 with 0, without 1");
}
#endif

TEST_F(users_scheduler, leaves_timers_to_a_manual_clock_and_still_runs_the_call) {
  const watch call = start(standard(builder().scheduler(loop)), held);
  EXPECT_EQ(loop->timers(), 0);
  pending[0](bad);
  loop->run_posted();
  clock->advance(1s);
  EXPECT_EQ(pending.size(), 1U);
  loop->run_posted();
  pending.at(1)(good);
  loop->run_posted();
  EXPECT_EQ(call->state(), "ok");
}

using on_a_manual_clock = async_fixture;

TEST_F(on_a_manual_clock, never_jumps_for_an_async_call) {
  const watch call = start(standard(), answers(bad));
  EXPECT_EQ(now(), 0s);
  EXPECT_TRUE(clock->step());
  EXPECT_EQ(call->state(), "in flight");
  EXPECT_TRUE(clock->step());
  EXPECT_EQ(call->state(), "failed");
  EXPECT_EQ(now(), 2s);
}

TEST_F(on_a_manual_clock, hands_on_a_permit_in_its_next_step) {
  const watch holder = start(standard(), held);
  const watch waiter = start(standard(), answers(good));
  pending[0](good);
  EXPECT_EQ(holder->state(), "ok");
  EXPECT_EQ(waiter->state(), "in flight");
  EXPECT_TRUE(clock->step());
  EXPECT_EQ(waiter->state(), "ok");
  EXPECT_EQ(now(), 0s);
}

TEST_F(on_a_manual_clock, named_as_the_scheduler_takes_completions_too) {
  const watch call = start(standard(builder().scheduler(clock)), held);
  pending[0](bad);
  clock->advance(1s);
  pending.at(1)(good);
  EXPECT_EQ(call->state(), "in flight");
  settle();
  EXPECT_EQ(call->state(), "ok");
}

using no_scheduler = async_fixture;

TEST_F(no_scheduler, a_cancellation_goes_on_in_the_timer_thread) {
  const auto policies = builder().clock(real_clock()).timeout(2h).retry({.backoff = constant(1h)}).build();
  const watch call = start(policies, answers(bad), stoppable());
  stop.request_stop();
  EXPECT_EQ(call->await(), "cancelled");
  EXPECT_NE(call->thread, std::this_thread::get_id());
}

}  // namespace
}  // namespace seawall::test
