// What one of a hedge's branches has learnt, the others know.

#include <string>
#include <vector>

#include "async/hedging_fixture.hpp"

namespace seawall::test {
namespace {

class hedged_notes : public hedging_fixture {
 protected:
  /// Returns the endpoints that a call went to, and how it ended.
  std::string route(const failover& replicas, int attempts, const std::vector<step>& at_each) {
    std::string visited;
    const script plan = [&](context& ctx) {
      visited += std::to_string(ctx.endpoint()) + " ";
      return at_each.at(ctx.endpoint());
    };
    const std::string ended =
        ending(run(recording().hedge({.max_attempts = attempts}).with(replicas).build(), plan));
    drain();
    return visited + ended;
  }

  /// An attempt that makes a write of its own after `pause`. The write takes 500 ms.
  callback_work charging(const std::vector<duration>& pauses) {
    return [this, pauses](context& ctx, const completion<reply>& done) {
      clock->call_after(pauses.at(static_cast<std::size_t>(ctx.attempt() - 1)), [this, &ctx, done] {
        const callback_work charge = [this](context&, const completion<reply>& charged) {
          ++charges;
          clock->call_after(500ms, [charged] { charged(good); });
        };
        const std::function<void(outcome<reply>)> ended = [done](const outcome<reply>& inner) {
          done(passing_on(inner).returns);
        };
        start_call<reply>(hedged(), charge, ended, {.parent = &ctx, .idempotent = false});
      });
    };
  }

  const failover three{{.endpoints = 3}, clock};
  const step down = fails().after(5ms);
  const step hangs = fails().after(1s).or_when_stopped();
  int charges = 0;
};

INSTANTIATE_TEST_SUITE_P(, hedged_notes, ::testing::Values(call_form::callback, call_form::coroutine),
                         name_of_form);

TEST_P(hedged_notes, each_endpoint_is_asked_once) {
  EXPECT_EQ(route(three, 3, {down, down, down}), "0 1 2 failed");
  EXPECT_EQ(route(three, 3, {slow, down, down}), "0 1 2 slow");
  events.clear();
  EXPECT_EQ(route(three, 8, {slow, slow, slow}), "0 1 2 slow");
  EXPECT_EQ(count(event_kind::hedge_started), 2);
}

TEST_P(hedged_notes, what_is_final_at_other_endpoints_does_not_end_the_first_attempt) {
  const step broken = fails(verdict::permanent());
  EXPECT_EQ(route(three, 2, {slow, broken, broken}), "0 1 2 slow");
}

TEST_P(hedged_notes, a_hedge_that_finds_every_endpoint_asked_leaves_the_real_failure) {
  const bulkhead one({.max_concurrent = 1, .max_queued = 1});
  const auto& result = run(recording().hedge().with(one).with(three).build(), fails().after(200ms));
  EXPECT_EQ(ending(result), "failed");
  EXPECT_EQ(result.attempts(), 3);
}

TEST_P(hedged_notes, an_endpoint_that_hangs_is_taken_out) {
  for (int call = 0; call < 20; ++call) EXPECT_EQ(route(three, 2, {hangs, quick, quick}), "0 1 quick");
  EXPECT_EQ(three.breaker(0).state(), circuit_state::open);
  EXPECT_EQ(route(three, 2, {hangs, quick, quick}), "1 quick");
}

TEST_P(hedged_notes, but_not_one_that_loses_narrowly_or_started_later) {
  EXPECT_EQ(route(three, 2, {hangs, succeeds("close").after(101ms), quick}), "0 1 close");
  EXPECT_EQ(route(three, 2, {succeeds("first").after(300ms), hangs, quick}), "0 1 first");
  EXPECT_EQ(three.breaker(0).snapshot().failures + three.breaker(1).snapshot().failures, 0);
}

TEST_P(hedged_notes, nor_one_whose_caller_cancels) {
  clock->call_after(500ms, [this] { stop.request_stop(); });
  EXPECT_EQ(ending(run(recording().hedge().with(three).build(), hangs, stoppable())), "cancelled");
  EXPECT_EQ(three.breaker(0).snapshot().failures, 0);
}

TEST_P(hedged_notes, send_no_more_starts_no_attempt_and_ends_none) {
  const auto policies = recording().retry().hedge({.max_attempts = 3}).build();
  const step enough = fails(detail::send_no_more(), "enough");
  EXPECT_EQ(ending(run(policies, {slow, enough})), "slow");
  const auto& failed = run(policies, {fails().after(1s), enough});
  EXPECT_EQ(failed.why_stopped(), stop_reason::not_retryable);
  EXPECT_EQ(starts.size(), 4U);
}

TEST_P(hedged_notes, again_is_hedged_without_a_budget) {
  const retry_budget empty({.ratio = 0, .min_per_second = 0}, clock);
  EXPECT_EQ(ending(run(hedged({.budget = empty}), {fails(verdict::again()), quick})), "quick");
  EXPECT_EQ(ending(run(hedged({.budget = empty}), {fails(), quick})), "failed");
}

TEST_P(hedged_notes, no_hedge_starts_in_a_pause_that_a_retry_inside_is_sitting_out) {
  const auto policies = recording().hedge().retry().build();
  EXPECT_EQ(ending(run(policies, {fails(verdict::transient(30s)), quick})), "quick");
  EXPECT_EQ(starts, (moments{0s, 30s}));
}

TEST_P(hedged_notes, nor_does_one_that_has_waited_for_a_permit) {
  const bulkhead one({.max_concurrent = 1, .max_queued = 1});
  const auto& result = run(recording().hedge().with(one).build(), fails(verdict::transient(30s)).after(1s));
  EXPECT_EQ(ending(result), "failed");
  EXPECT_EQ(result.attempts(), 1);
  EXPECT_EQ(result.verdict().retry_after(), 30s);
}

TEST_P(hedged_notes, an_attempt_that_has_begun_a_nested_write_is_not_hedged) {
  const watch call = start(hedged(), charging({0s}));
  drain();
  EXPECT_EQ(call->state(), "ok");
  EXPECT_EQ(call->result->attempts(), 1);
}

TEST_P(hedged_notes, of_attempts_that_overlap_only_the_first_to_get_there_makes_its_write) {
  for (const duration second : {10ms, 200ms}) {
    const watch call = start(hedged(), charging({200ms, second}));
    drain();
    EXPECT_EQ(call->state(), "ok");
    EXPECT_EQ(call->result->attempts(), 2);
    EXPECT_EQ(std::exchange(charges, 0), 1);
  }
}

}  // namespace
}  // namespace seawall::test
