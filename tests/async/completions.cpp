// A call in callback form ends exactly once, however its completions are used.

#include <barrier>
#include <stdexcept>

#include "async/fixture.hpp"

namespace seawall::test {
namespace {

using completions = async_fixture;

TEST_F(completions, inline_ends_the_call_inside_start_call) {
  EXPECT_EQ(start(standard(), answers(good))->state(), "ok");
  EXPECT_EQ(permits.snapshot().in_use, 0);
}

TEST_F(completions, from_another_thread_goes_on_there) {
  const watch call = start(standard(), held);
  EXPECT_EQ(call->state(), "in flight");
  std::jthread other = in_thread([&] { pending[0](good); });
  EXPECT_EQ(call->await(), "ok");
  EXPECT_EQ(call->thread, other.get_id());
}

TEST_F(completions, from_another_thread_while_the_operation_runs_leaves_the_call_to_its_thread) {
  const watch call = start(standard(), [&](context& ctx, const completion<reply>& done) {
    in_thread([&] { done(good); }).join();
    EXPECT_EQ(ctx.remaining(), 10s);
    EXPECT_EQ(permits.snapshot().in_use, 1);
  });
  EXPECT_EQ(call->state(), "ok");
  EXPECT_EQ(call->thread, std::this_thread::get_id());
}

TEST_F(completions, only_the_first_use_counts) {
  const watch call = start(standard(), [](context&, const completion<reply>& done) {
    done(good);
    done(bad);
    done.fail(nullptr);
  });
  EXPECT_EQ(call->state(), "ok");
  EXPECT_EQ(call->result->attempts(), 1);
}

TEST_F(completions, of_an_earlier_attempt_neither_ends_nor_holds_nor_drops_a_later_one) {
  const watch call = start(standard(), held);
  pending[0](bad);
  clock->advance(1s);
  pending[0](good);
  const completion<reply> stale_copy = pending[0];
  pending.pop_front();
  EXPECT_EQ(call->state(), "in flight");
  EXPECT_EQ(permits.snapshot().in_use, 1);

  pending.pop_front();
  clock->advance(1s);
  pending.at(0)(reply{"third"});
  EXPECT_EQ(call->state(), "third");
}

TEST_F(completions, after_the_call_has_ended_changes_nothing) {
  const watch call = start(standard(), held);
  pending[0](good);
  pending[0](bad);
  pending.clear();
  EXPECT_EQ(call->state(), "ok");
  EXPECT_EQ(breaker.snapshot().failures, 0);
}

TEST_F(completions, racing_on_two_threads_has_one_winner) {
  constexpr int rounds = 500;
  const auto policies = standard();
  std::barrier both(2);
  const std::jthread rival = in_thread([&] {
    for (int round = 0; round < rounds; ++round) {
      both.arrive_and_wait();
      pending.back()(reply{"rival"});
      both.arrive_and_wait();
    }
  });
  for (int round = 0; round < rounds; ++round) {
    const watch call = start(policies, held);
    const completion<reply> mine = pending.back();
    both.arrive_and_wait();
    mine(good);
    both.arrive_and_wait();
    EXPECT_EQ(call->state(), call->thread == rival.get_id() ? "rival" : "ok");
  }
}

TEST_F(completions, dropped_is_a_transient_failure_of_unknown_effect) {
  const watch call = start(standard(), [](context&, const completion<reply>&) {});
  clock->advance(2s);
  ASSERT_EQ(call->state(), "dropped");
  EXPECT_EQ(call->result->attempts(), 3);
  EXPECT_TRUE(call->result->maybe_applied());
  EXPECT_EQ(breaker.snapshot().failures, 3);
}

TEST_F(completions, is_dropped_with_its_last_copy) {
  const watch call = start(standard(), held, {.idempotent = false});
  const watch other = start(builder().build(), held);
  completion<reply> copy = pending[0];
  pending.pop_front();
  EXPECT_EQ(call->state(), "in flight");
  copy = pending[0];
  EXPECT_EQ(call->state(), "dropped");
  copy(good);
  EXPECT_EQ(other->state(), "ok");
}

TEST_F(completions, dropped_at_the_deadline_is_a_timeout) {
  const auto drops_when_stopped = [&](context&, const completion<reply>& done) {
    pending.push_back(done);
    done.on_cancel([&] { pending.clear(); });
  };
  const watch call = start(standard(), drops_when_stopped, {.idempotent = false});
  clock->advance(10s - 1ns);
  EXPECT_EQ(call->state(), "in flight");
  clock->advance(1ns);
  EXPECT_EQ(call->state(), "timed_out");
  EXPECT_EQ(permits.snapshot().in_use, 0);
}

TEST_F(completions, may_be_destroyed_by_the_call_that_it_ends) {
  std::string text;
  const std::function<void(outcome<reply>)> done = [&](const outcome<reply>& result) {
    pending.clear();
    text = ending(result);
  };
  start_call<reply>(standard(), held, done);
  pending[0](good);
  EXPECT_EQ(text, "ok");
}

TEST_F(completions, on_cancel_runs_when_the_caller_cancels_and_the_call_waits_for_the_attempt) {
  int told = 0;
  const auto listens = [&](context& ctx, const completion<reply>& done) {
    done.on_cancel([&] { ++told; });
    held(ctx, done);
  };
  const watch call = start(standard(), listens, stoppable());
  stop.request_stop();
  clock->advance(1min);
  EXPECT_EQ(told, 1);
  EXPECT_EQ(call->state(), "in flight");
  EXPECT_EQ(permits.snapshot().in_use, 1);
  pending[0](bad);
  EXPECT_EQ(call->state(), "cancelled");
}

TEST_F(completions, on_cancel_runs_at_once_if_the_deadline_has_passed) {
  const auto slow_to_start = [&](context&, const completion<reply>& done) {
    clock->advance(10s);
    done.on_cancel([done] { done(bad); });
  };
  const watch call = start(builder().timeout(10s).build(), slow_to_start);
  EXPECT_EQ(call->state(), "timed_out");
}

TEST_F(completions, on_cancel_is_forgotten_with_its_attempt) {
  const auto request = std::make_shared<int>(0);
  const auto listens = [&](context& ctx, const completion<reply>& done) {
    done.on_cancel([request] { ++*request; });
    done(ctx.attempt() == 1 ? bad : good);
  };
  const watch call = start(standard(), listens, stoppable());
  EXPECT_EQ(request.use_count(), 1);
  stop.request_stop();
  settle();
  EXPECT_EQ(call->state(), "cancelled");
  EXPECT_EQ(*request, 0);
}

TEST_F(completions, fail_ends_the_attempt_with_that_exception) {
  const std::exception_ptr error = std::make_exception_ptr(std::runtime_error("refused"));
  const watch call = start(standard(), held, {.idempotent = false});
  pending[0].fail(error);
  ASSERT_TRUE(call->result);
  EXPECT_EQ(call->result->exception(), error);
  EXPECT_EQ(call->result->verdict().kind(), verdict_kind::transient);
}

#ifdef __cpp_exceptions
TEST_F(completions, an_operation_that_throws_first_ends_the_attempt_though_a_copy_lives) {
  const watch call = start(builder().build(), [&](context& ctx, const completion<reply>& done) {
    held(ctx, done);
    throw std::runtime_error("no route");
  });
  pending[0](good);
  EXPECT_EQ(call->state(), "threw no route");
}

TEST_F(completions, unwinding_is_not_dropping) {
  const auto throwing = [](context&, const completion<reply>&) { throw std::runtime_error("no route"); };
  EXPECT_EQ(start(builder().build(), throwing)->state(), "threw no route");
}

TEST_F(completions, an_operation_that_throws_after_completing_keeps_its_result) {
  const watch call = start(standard(), [](context&, const completion<reply>& done) {
    done(good);
    throw std::runtime_error("too late");
  });
  EXPECT_EQ(call->state(), "ok");
}

TEST_F(completions, what_the_last_callback_throws_is_dropped) {
  int told = 0;
  const std::function<void(outcome<reply>)> done = [&](const outcome<reply>&) {
    ++told;
    throw std::runtime_error("careless");
  };
  start_call<reply>(standard(), held, done);
  pending[0](good);
  EXPECT_EQ(told, 1);
}
#endif

}  // namespace
}  // namespace seawall::test
