// The caller gets the last real result, and can always tell whether the call may have had an effect.

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

class hiding_fixture : public behaviour {
 protected:
  /// Five attempts, of which a breaker refuses all after the first two.
  outcome<reply> refused_after_two(const script& plan) {
    return try_call(builder()
                        .retry({.max_attempts = 5, .backoff = constant(1s)})
                        .circuit_breaker({.trip = consecutive_failures{2}, .open_for = 10s})
                        .build(),
                    plan);
  }
};

SEAWALL_BEHAVIOUR_SUITE(nothing_hidden, hiding_fixture);

TEST_P(nothing_hidden, the_last_result_comes_back_when_retries_run_out) {
  const auto result =
      try_call(builder().retry().build(), {fails(), fails(), fails(verdict::transient(), "third")});
  EXPECT_EQ(ending(result), "third");
  EXPECT_FALSE(result.ok());
  EXPECT_FALSE(result.rejection());
}

TEST_P(nothing_hidden, a_later_refusal_is_the_result_and_does_not_read_as_never_sent) {
  const step unsent = fails(verdict::not_sent());
  for (const script& plan : {script{fails(), unsent}, script{unsent, fails()}}) {
    const auto result = refused_after_two(plan);
    EXPECT_EQ(result.rejection(), (rejection{errc::circuit_open, 9s}));
    EXPECT_FALSE(result.has_value());
    EXPECT_EQ(result.attempts(), 2);
    EXPECT_TRUE(result.maybe_applied());
  }
  EXPECT_FALSE(refused_after_two(unsent).maybe_applied());
}

TEST_P(nothing_hidden, only_not_sent_is_known_to_have_had_no_effect) {
  const auto policies = builder().retry().build();
  for (const verdict means :
       {verdict::success(), verdict::transient(), verdict::permanent(), verdict::ignored()}) {
    EXPECT_TRUE(try_call(policies, {fails(means), fails(verdict::not_sent())}).maybe_applied());
  }
  EXPECT_FALSE(try_call(policies, fails(verdict::not_sent())).maybe_applied());
}

TEST_P(nothing_hidden, a_nested_calls_possible_effect_reaches_its_parent) {
  const auto inner = builder().retry().build();
  const auto result = try_call(builder().build(), [&](context& ctx) {
    return passing_on(try_call(inner, {fails(), fails(verdict::not_sent())}, {.parent = &ctx}));
  });
  EXPECT_TRUE(result.maybe_applied());
}

#ifdef __cpp_exceptions
TEST_P(nothing_hidden, the_last_exception_comes_back_unwrapped) {
  const step last = throws("last");
  const auto result = try_call(builder().retry().build(), {throws("first"), fails(), last});
  EXPECT_TRUE(result.exception() == last.thrown);
  EXPECT_FALSE(result.has_value());
  EXPECT_FALSE(result.rejection());
}

TEST_P(nothing_hidden, a_later_value_replaces_an_earlier_exception) {
  for (const step& later : {succeeds(), fails()}) {
    const auto result = try_call(builder().retry().build(), {throws("first"), later});
    EXPECT_EQ(ending(result), later.returns.text);
    EXPECT_EQ(text_of(result.exception()), "none");
  }
}

TEST_P(nothing_hidden, a_later_refusal_is_thrown_with_its_cause) {
  const auto result = refused_after_two({throws("first"), throws("second")});
  EXPECT_EQ(text_of(result.exception()), "second");
  try {
    FAIL() << result.value().text;
  } catch (const rejected_error& error) {
    EXPECT_EQ(error.code(), errc::circuit_open);
    EXPECT_EQ(error.retry_after(), 9s);
    EXPECT_TRUE(error.maybe_applied());
    EXPECT_EQ(text_of(error.cause()), "second");
    EXPECT_THROW(std::rethrow_if_nested(error), std::runtime_error);
  }
}
#endif

}  // namespace
}  // namespace seawall::test
