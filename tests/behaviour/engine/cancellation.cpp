// Once the caller cancels, nothing more starts, waits end at once, and a failed attempt is `cancelled`.

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(cancellation, behaviour);

TEST_P(cancellation, nothing_starts_for_a_call_that_is_already_cancelled) {
  std::stop_source source = new_stop_source();
  source.request_stop();
  const call_options options{.stop = source.get_token()};
  for (const auto& result : {try_call(builder().build(), succeeds(), options),
                             try_call(builder().retry().circuit_breaker().build(), succeeds(), options),
                             try_call(builder().fallback(reply{"spare"}).build(), succeeds(), options)}) {
    EXPECT_EQ(ending(result), "cancelled");
    EXPECT_EQ(result.attempts(), 0);
    EXPECT_FALSE(result.maybe_applied());
  }
}

TEST_P(cancellation, ends_a_backoff_at_once) {
  const auto policies = builder().retry({.max_attempts = 9, .backoff = constant(10s)}).build();
  for (const duration moment : times{1ns, 3s, 10s - 1ns, 10s, 25s}) {
    restart();
    const auto result = try_call(policies, fails(), {.stop = cancelled_after(moment)});
    EXPECT_EQ(ending(result), "cancelled");
    EXPECT_EQ(result.why_stopped(), stop_reason::cancelled);
    EXPECT_TRUE(result.maybe_applied());
    EXPECT_EQ(now(), moment);
    EXPECT_LT(starts.back(), moment);
    EXPECT_EQ(clock->pending_timers(), 0U);
  }
}

TEST_P(cancellation, from_a_listener_prevents_the_wait_that_it_heard_of) {
  std::stop_source source = new_stop_source();
  const auto cancel = [&](const event& told) {
    if (told.kind == event_kind::retry_scheduled) source.request_stop();
  };
  const auto policies = builder().on_event(cancel).retry({.backoff = constant(1s)}).build();
  EXPECT_EQ(ending(try_call(policies, fails(), {.stop = source.get_token()})), "cancelled");
  EXPECT_EQ(now(), 0s);
}

TEST_P(cancellation, fires_the_attempts_stop_token) {
  const auto result =
      try_call(builder().retry().build(), fails().after(5s).or_when_stopped(), {.stop = cancelled_after(1s)});
  EXPECT_EQ(ending(result), "cancelled");
  EXPECT_EQ(result.attempts(), 1);
  EXPECT_EQ(now(), 1s);
}

TEST_P(cancellation, does_not_hide_a_success) {
  const auto result =
      try_call(builder().retry().build(), succeeds().after(2s), {.stop = cancelled_after(1s)});
  EXPECT_EQ(ending(result), "ok");
}

TEST_P(cancellation, is_not_counted_by_a_breaker) {
  const circuit_breaker breaker({.trip = consecutive_failures{1}}, clock);
  const auto policies = builder().with(breaker).timeout(3s).build();
  for (const duration takes : {2s, 4s}) {
    EXPECT_EQ(ending(try_call(policies, fails().after(takes), {.stop = cancelled_after(1s)})), "cancelled");
    EXPECT_EQ(breaker.state(), circuit_state::closed);
  }
}

TEST_P(cancellation, is_not_answered_by_a_fallback) {
  const auto policies = builder().fallback(reply{"spare"}).build();
  EXPECT_EQ(ending(try_call(policies, fails().after(2s), {.stop = cancelled_after(1s)})), "cancelled");
  EXPECT_EQ(count_of(event_kind::fallback_used), 0);
}

TEST_P(cancellation, reaches_every_descendant) {
  const auto plain = builder().build();
  const auto patient = builder().retry({.backoff = constant(1h)}).build();
  const script child = [&](context& ctx) { return passing_on(try_call(patient, fails(), {.parent = &ctx})); };
  const script parent = [&](context& ctx) { return passing_on(try_call(plain, child, {.parent = &ctx})); };
  EXPECT_EQ(ending(try_call(plain, parent, {.stop = cancelled_after(1s)})), "cancelled");
  EXPECT_EQ(now(), 1s);
}

TEST_P(cancellation, of_a_child_leaves_its_parent_running) {
  const auto plain = builder().build();
  const std::stop_source parents = new_stop_source();
  const script parent = [&](context& ctx) {
    const call_options options{.parent = &ctx, .stop = cancelled_after(1s)};
    EXPECT_EQ(ending(try_call(plain, fails().after(5s).or_when_stopped(), options)), "cancelled");
    return succeeds().after(2s).or_when_stopped();
  };
  EXPECT_EQ(ending(try_call(plain, parent, {.stop = parents.get_token()})), "ok");
  EXPECT_EQ(now(), 3s);
}

TEST_P(cancellation, from_a_listener_prevents_the_fallback_that_it_heard_of) {
  std::stop_source source = new_stop_source();
  const auto cancel = [&](const event& told) {
    if (told.kind == event_kind::fallback_used) source.request_stop();
  };
  const auto policies = builder().on_event(cancel).fallback(reply{"spare"}).build();
  EXPECT_EQ(ending(try_call(policies, fails(), {.stop = source.get_token()})), "cancelled");
}

#ifdef __cpp_exceptions
TEST_P(cancellation, keeps_the_last_exception_as_the_cause) {
  const auto policies = builder().retry({.backoff = constant(10s)}).build();
  for (const duration takes : {0s, 2s}) {
    const auto result = try_call(policies, throws("reset").after(takes), {.stop = cancelled_after(1s)});
    EXPECT_EQ(ending(result), "cancelled");
    EXPECT_EQ(text_of(result.exception()), "reset");
  }
}
#endif

}  // namespace
}  // namespace seawall::test
