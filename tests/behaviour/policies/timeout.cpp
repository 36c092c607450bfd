// Timeouts and deadlines on the caller's thread: what the attempt is told, and what becomes of a late result.

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(timeouts, behaviour);

TEST_P(timeouts, a_result_is_late_from_exactly_the_deadline) {
  for (const duration limit : times{1ns, 300ms, 24h}) {
    const auto policies = builder().timeout(limit).build();
    EXPECT_EQ(ending(try_call(policies, succeeds().after(limit - 1ns))), "ok");
    EXPECT_EQ(ending(try_call(policies, fails().after(limit - 1ns))), "failed");
    EXPECT_EQ(ending(try_call(policies, succeeds().after(limit))), "timed_out");
    EXPECT_EQ(ending(try_call(policies, fails(verdict::permanent()).after(limit))), "timed_out");
  }
}

TEST_P(timeouts, the_stop_token_fires_at_the_deadline) {
  const auto result = try_call(builder().timeout(300ms).build(), fails().after(5s).or_when_stopped());
  EXPECT_EQ(ending(result), "timed_out");
  EXPECT_TRUE(result.maybe_applied());
  EXPECT_EQ(now(), 300ms);
}

TEST_P(timeouts, each_attempt_inside_a_retry_has_its_own_time_and_token) {
  const auto policies = builder().retry({.backoff = constant(100ms)}).timeout(300ms).build();
  const step hangs = succeeds().after(5s).or_when_stopped();
  EXPECT_EQ(ending(try_call(policies, {hangs, hangs, succeeds().after(299ms).or_when_stopped()})), "ok");
  EXPECT_EQ(starts, (times{0ms, 400ms, 800ms}));
  EXPECT_EQ(now(), 1099ms);
  EXPECT_EQ(count_of(event_kind::timed_out), 2);
}

TEST_P(timeouts, the_whole_calls_timeout_cuts_the_last_attempt_short) {
  const auto policies =
      builder().timeout(1s).retry({.max_attempts = 9, .backoff = constant(100ms)}).timeout(300ms).build();
  const auto result = try_call(policies, fails().after(5s).or_when_stopped());
  EXPECT_EQ(ending(result), "timed_out");
  EXPECT_EQ(result.why_stopped(), stop_reason::deadline);
  EXPECT_EQ(starts, (times{0ms, 400ms, 800ms}));
  EXPECT_EQ(now(), 1s);
  times expired;
  for (const event& told : events_of(event_kind::timed_out)) expired.push_back(told.duration);
  EXPECT_EQ(expired, (times{300ms, 300ms, 1s}));
}

TEST_P(timeouts, nested_timeouts_give_one_event_from_the_tighter) {
  for (const auto& [outer, inner] : {std::pair{1s, 5s}, {5s, 1s}, {1s, 1s}}) {
    for (const step& slow : {fails().after(9s).or_when_stopped(), succeeds().after(2s), fails().after(9s)}) {
      restart();
      EXPECT_EQ(ending(try_call(builder().timeout(outer).timeout(inner).build(), slow)), "timed_out");
      ASSERT_EQ(count_of(event_kind::timed_out), 1);
      EXPECT_EQ(events_of(event_kind::timed_out)[0].duration, 1s);
    }
  }
}

TEST_P(timeouts, the_tightest_of_timeout_caller_and_parent_governs) {
  struct sample {
    duration parents, callers, own;
  };
  for (const sample& limits : {sample{1s, 2s, 3s}, sample{3s, 1s, 2s}, sample{2s, 3s, 1s}}) {
    restart();
    const script parent = [&](context& ctx) {
      const auto inner = try_call(builder().timeout(limits.own).build(), fails().after(9s).or_when_stopped(),
                                  {.parent = &ctx, .deadline = at(limits.callers)});
      EXPECT_EQ(ending(inner), "timed_out");
      return passing_on(inner);
    };
    EXPECT_FALSE(try_call(builder().timeout(limits.parents).build(), parent).ok());
    EXPECT_EQ(now(), 1s);
  }
}

TEST_P(timeouts, nothing_starts_once_the_callers_deadline_has_passed) {
  clock->advance(5s);
  for (const time_point deadline : {at(5s), at(1s), time_point::min()}) {
    const auto result = try_call(builder().retry().build(), succeeds(), {.deadline = deadline});
    EXPECT_EQ(ending(result), "timed_out");
    EXPECT_EQ(result.attempts(), 0);
    EXPECT_EQ(result.why_stopped(), stop_reason::deadline);
    EXPECT_FALSE(result.maybe_applied());
  }
}

TEST_P(timeouts, the_callers_deadline_needs_no_timeout_policy) {
  EXPECT_EQ(ending(try_call(builder().build(), succeeds().after(2s), {.deadline = at(1s)})), "timed_out");
}

TEST_P(timeouts, gates_hear_the_real_verdict_of_a_call_past_the_callers_deadline) {
  const circuit_breaker breaker({.trip = consecutive_failures{1}}, clock);
  const auto policies = builder().with(breaker).build();
  EXPECT_EQ(ending(try_call(policies, succeeds().after(2s), {.deadline = at(1s)})), "timed_out");
  EXPECT_EQ(breaker.state(), circuit_state::closed);
  EXPECT_EQ(ending(try_call(policies, fails().after(2s), {.deadline = at(3s)})), "timed_out");
  EXPECT_EQ(breaker.state(), circuit_state::open);
}

TEST_P(timeouts, a_finished_side_effect_is_not_hidden) {
  const step late = succeeds().after(2s);
  EXPECT_EQ(ending(try_call(builder().timeout(1s).build(), late, {.idempotent = false})), "ok");
  EXPECT_EQ(ending(try_call(builder().build(), late, {.idempotent = false, .deadline = at(3s)})), "ok");
  EXPECT_EQ(ending(try_call(builder().timeout({.limit = 1s, .keep_late_value = true}).build(), late)), "ok");
}

TEST_P(timeouts, a_late_value_is_destroyed) {
  std::weak_ptr<void> connection;
  const auto result = try_call(builder().timeout(1s).build(), [&](context&) {
    step late = succeeds().after(2s);
    connection = late.returns.connection = std::make_shared<int>();
    return late;
  });
  EXPECT_FALSE(result.has_value());
  EXPECT_TRUE(connection.expired());
}

TEST_P(timeouts, an_endless_timeout_never_fires) {
  clock->advance(1h);
  const auto policies = builder().timeout(std::chrono::hours::max()).build();
  EXPECT_EQ(ending(try_call(policies, succeeds().after(std::chrono::years(200)))), "ok");
}

TEST_P(timeouts, a_call_that_ends_in_time_leaves_no_timer_and_its_token_never_fires) {
  std::stop_token kept;
  const script keeps_token = [&](context& ctx) {
    kept = ctx.stop_token();
    return succeeds().after(1s);
  };
  EXPECT_TRUE(try_call(builder().timeout(1h).build(), keeps_token).ok());
  EXPECT_EQ(clock->pending_timers(), 0U);
  clock->advance(2h);
  EXPECT_FALSE(kept.stop_requested());
}

TEST_P(timeouts, keep_late_value_covers_the_callers_deadline_too) {
  const auto policies = builder().timeout({.limit = 5s, .keep_late_value = true}).build();
  EXPECT_EQ(ending(try_call(policies, succeeds().after(2s), {.deadline = at(1s)})), "ok");
}

TEST_P(timeouts, a_late_not_sent_is_still_known_to_have_had_no_effect) {
  const auto result = try_call(builder().timeout(1s).build(), fails(verdict::not_sent()).after(2s));
  EXPECT_EQ(ending(result), "timed_out");
  EXPECT_EQ(result.verdict(), verdict::not_sent());
  EXPECT_FALSE(result.maybe_applied());
}

#ifdef __cpp_exceptions
TEST_P(timeouts, a_late_exception_is_the_cause_whatever_the_options) {
  const auto policies = builder().timeout({.limit = 1s, .keep_late_value = true}).build();
  for (const bool idempotent : {true, false}) {
    const auto result = try_call(policies, throws("aborted").after(2s), {.idempotent = idempotent});
    EXPECT_EQ(ending(result), "timed_out");
    EXPECT_EQ(text_of(result.exception()), "aborted");
  }
}
#endif

}  // namespace
}  // namespace seawall::test
