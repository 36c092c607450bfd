// One event for each decision, in order, with what a log line or a metric needs.

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(event_stream, behaviour);

TEST_P(event_stream, tells_the_story_of_a_call_through_all_five_policies) {
  const auto policies = builder()
                            .fallback(reply{"spare"})
                            .timeout(2s)
                            .retry({.backoff = constant(50ms)})
                            .circuit_breaker({.trip = consecutive_failures{2}})
                            .bulkhead()
                            .timeout(300ms)
                            .build();
  EXPECT_EQ(ending(try_call(policies, succeeds())), "ok");
  ASSERT_EQ(trace(), "call_succeeded");
  EXPECT_EQ(events[0].pipeline, "test");
  restart();
  EXPECT_EQ(ending(try_call(policies, {fails(), fails().after(1s).or_when_stopped()})), "spare");
  EXPECT_EQ(trace(),
            "attempt_failed retry_scheduled attempt_failed timed_out circuit_changed retry_scheduled "
            "rejected retry_stopped fallback_used call_succeeded");
}

TEST_P(event_stream, retry_events_give_the_attempt_the_verdict_the_wait_and_the_reason) {
  const auto policies = builder().retry({.max_attempts = 2, .backoff = constant(1s)}).build();
  EXPECT_FALSE(try_call(policies, {fails(verdict::not_sent(4s)), fails()}).ok());
  ASSERT_EQ(trace(), "attempt_failed retry_scheduled attempt_failed retry_stopped call_failed");
  EXPECT_EQ(events[0].attempt, 1);
  EXPECT_EQ(events[0].verdict, verdict_kind::not_sent);
  EXPECT_EQ(events[1].duration, 4s);
  EXPECT_EQ(events[2].attempt, 2);
  EXPECT_EQ(events[3].why_stopped, stop_reason::max_attempts);
  EXPECT_EQ(events[4].verdict, verdict_kind::transient);
  EXPECT_FALSE(events[4].code);
}

TEST_P(event_stream, breaker_events_give_the_transition_the_code_and_the_time_left) {
  const auto policies = builder().circuit_breaker({.trip = consecutive_failures{1}, .open_for = 7s}).build();
  repeat(2, policies, fails());
  ASSERT_EQ(trace(), "attempt_failed circuit_changed call_failed rejected call_failed");
  EXPECT_EQ(events[1].transition.from, circuit_state::closed);
  EXPECT_EQ(events[1].transition.to, circuit_state::open);
  EXPECT_EQ(events[3].code, errc::circuit_open);
  EXPECT_EQ(events[3].duration, 7s);
  EXPECT_EQ(events[3].attempt, 0);
  EXPECT_EQ(events[4].code, errc::circuit_open);
}

TEST_P(event_stream, the_callers_deadline_is_reported_once_with_no_length) {
  EXPECT_FALSE(try_call(builder().timeout(5s).build(), succeeds().after(9s), {.deadline = at(1s)}).ok());
  ASSERT_EQ(trace(), "timed_out call_failed");
  EXPECT_EQ(events[0].duration, 0s);
}

TEST_P(event_stream, a_call_that_never_starts_still_ends) {
  const std::stop_token stop = cancelled_after(1s);
  clock->advance(1s);
  EXPECT_FALSE(try_call(builder().build(), succeeds(), {.stop = stop}).ok());
  ASSERT_EQ(trace(), "call_failed");
  EXPECT_EQ(events[0].code, errc::cancelled);
}

#ifdef __cpp_exceptions
TEST_P(event_stream, failures_carry_their_exception) {
  EXPECT_TRUE(try_call(builder().fallback(reply{"spare"}).build(), throws("boom")).ok());
  ASSERT_EQ(trace(), "attempt_failed fallback_used call_succeeded");
  EXPECT_EQ(text_of(events[0].exception), "boom");
  EXPECT_EQ(text_of(events[1].exception), "boom");
  EXPECT_EQ(text_of(events[2].exception), "none");
}
#endif

}  // namespace
}  // namespace seawall::test
