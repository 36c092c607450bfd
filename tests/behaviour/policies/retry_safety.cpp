// What a retry policy must not repeat: side effects, local rejections, and calls that have retried already.

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

class retry_fixture : public behaviour {
 protected:
  /// An operation that makes a call through `inner`, as part of its own attempt.
  template <class Pipeline>
  script calling(const Pipeline& inner, const script& plan) {
    return [this, inner, plan](context& ctx) { return passing_on(try_call(inner, plan, {.parent = &ctx})); };
  }

  const pipeline<retry> thrice = builder().retry({.backoff = constant(1s)}).build();
};

SEAWALL_BEHAVIOUR_SUITE(retry_safety, retry_fixture);

TEST_P(retry_safety, a_call_that_is_not_idempotent_is_retried_only_after_not_sent) {
  const auto result =
      try_call(thrice, {fails(verdict::not_sent()), fails(), succeeds()}, {.idempotent = false});
  EXPECT_EQ(ending(result), "failed");
  EXPECT_EQ(result.attempts(), 2);
  EXPECT_EQ(result.why_stopped(), stop_reason::not_idempotent);
  EXPECT_TRUE(result.maybe_applied());
  EXPECT_EQ(now(), 1s);
}

TEST_P(retry_safety, a_timed_out_attempt_may_have_had_its_effect) {
  const auto policies = builder().retry().timeout(1s).build();
  const auto result = try_call(policies, fails().after(2s), {.idempotent = false});
  EXPECT_EQ(result.attempts(), 1);
  EXPECT_EQ(result.why_stopped(), stop_reason::not_idempotent);
}

TEST_P(retry_safety, an_idempotency_key_allows_retries_and_reaches_every_attempt) {
  std::string seen;
  const script sends_key = [&](context& ctx) {
    seen.append(ctx.idempotency_key()).append(ctx.idempotent() ? "? " : " ");
    return fails();
  };
  EXPECT_EQ(try_call(thrice, sends_key, {.idempotent = false, .idempotency_key = "k1"}).attempts(), 3);
  EXPECT_EQ(seen, "k1 k1 k1 ");
}

TEST_P(retry_safety, a_local_rejection_is_not_retried) {
  const circuit_breaker breaker({}, clock);
  breaker.force_open();
  const auto result = try_call(builder().retry().with(breaker).build(), succeeds());
  EXPECT_EQ(ending(result), "circuit_open");
  EXPECT_EQ(result.why_stopped(), stop_reason::rejected);
  EXPECT_EQ(trace(), "rejected retry_stopped call_failed");
}

TEST_P(retry_safety, retry_rejections_waits_until_the_breaker_admits_a_probe) {
  const auto policies = builder()
                            .retry({.backoff = constant(1s), .retry_rejections = true})
                            .circuit_breaker({.trip = consecutive_failures{1}, .open_for = 10s})
                            .build();
  EXPECT_EQ(ending(try_call(policies, {fails(), succeeds()})), "ok");
  EXPECT_EQ(starts, (times{0s, 10s}));
}

TEST_P(retry_safety, retried_rejections_count_towards_max_attempts) {
  const circuit_breaker breaker({}, clock);
  breaker.force_open();
  const auto policies =
      builder().retry({.backoff = constant(1s), .retry_rejections = true}).with(breaker).build();
  const auto result = try_call(policies, succeeds(), {.idempotent = false});
  EXPECT_EQ(result.why_stopped(), stop_reason::max_attempts);
  EXPECT_EQ(result.attempts(), 0);
  EXPECT_EQ(now(), 2s);
}

TEST_P(retry_safety, nested_layers_make_the_attempts_of_one) {
  for (const int limit : {2, 3, 5}) {
    const auto layer = builder().retry({.max_attempts = limit}).build();
    int sent = 0;
    const script dependency = [&](context&) {
      ++sent;
      return fails();
    };
    const auto result = try_call(layer, calling(layer, calling(layer, dependency)));
    EXPECT_EQ(sent, limit);
    EXPECT_EQ(result.attempts(), 1);
    EXPECT_EQ(result.why_stopped(), stop_reason::nested_retries);
  }
}

TEST_P(retry_safety, a_layer_without_retry_passes_on_that_retries_are_used_up) {
  EXPECT_EQ(try_call(thrice, calling(builder().build(), calling(thrice, fails()))).attempts(), 1);
}

TEST_P(retry_safety, retry_nested_multiplies_the_attempts) {
  const auto layer = builder().retry({.retry_nested = true}).build();
  int sent = 0;
  const script dependency = [&](context&) {
    ++sent;
    return fails();
  };
  EXPECT_EQ(try_call(layer, calling(layer, calling(layer, dependency))).attempts(), 3);
  EXPECT_EQ(sent, 27);
}

TEST_P(retry_safety, the_parent_retries_a_child_that_did_not) {
  EXPECT_EQ(try_call(thrice, calling(builder().build(), fails())).attempts(), 3);
  EXPECT_EQ(try_call(thrice, calling(builder().retry({.max_attempts = 1}).build(), fails())).attempts(), 3);
}

TEST_P(retry_safety, the_parent_retries_its_own_failure_after_a_child_recovered) {
  const script fails_afterwards = [&](context& ctx) {
    EXPECT_TRUE(try_call(thrice, {fails(), succeeds()}, {.parent = &ctx}).ok());
    return fails();
  };
  EXPECT_EQ(try_call(thrice, fails_afterwards).attempts(), 3);
}

TEST_P(retry_safety, a_call_without_a_parent_is_not_nested) {
  EXPECT_EQ(try_call(thrice, [&](context&) { return passing_on(try_call(thrice, fails())); }).attempts(), 3);
}

TEST_P(retry_safety, a_childs_rejection_is_not_held_against_the_parents_dependency) {
  const circuit_breaker childs({}, clock);
  const circuit_breaker parents({.trip = consecutive_failures{1}}, clock);
  childs.force_open();
  const auto result =
      try_call(builder().retry().with(parents).build(), calling(builder().with(childs).build(), succeeds()));
  EXPECT_EQ(result.attempts(), 1);
  EXPECT_EQ(parents.state(), circuit_state::closed);
}

TEST_P(retry_safety, a_childs_timeout_is_a_transient_failure) {
  const circuit_breaker parents({.trip = consecutive_failures{3}}, clock);
  const auto result = try_call(builder().retry().with(parents).build(),
                               calling(builder().timeout(1s).build(), succeeds().after(2s)));
  EXPECT_EQ(result.attempts(), 3);
  EXPECT_EQ(parents.state(), circuit_state::open);
}

TEST_P(retry_safety, a_late_success_is_not_retried_after_a_child_has_retried_in_vain) {
  const script carries_on = [&](context& ctx) {
    EXPECT_FALSE(try_call(thrice, fails(), {.parent = &ctx}).ok());
    return succeeds().after(5s);
  };
  const auto policies = builder().retry().timeout(3s).build();
  EXPECT_EQ(try_call(policies, carries_on).why_stopped(), stop_reason::nested_retries);
  EXPECT_EQ(try_call(policies, carries_on, call_options()).why_stopped(), stop_reason::nested_retries);
}

}  // namespace
}  // namespace seawall::test
