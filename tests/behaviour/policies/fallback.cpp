// What a fallback answers, what it leaves alone, and how fallbacks chain.

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(fallbacks, behaviour);

/// Answers with a description of the failure that it was given.
substitute echo(verdict means = verdict::success()) {
  return [means](const outcome<reply>& failed) { return reply{"for " + ending(failed), means}; };
}

TEST_P(fallbacks, answers_every_kind_of_failure_each_time) {
  const auto policies = builder().fallback(reply{"spare"}).build();
  for (const verdict means : {verdict::transient(), verdict::not_sent(), verdict::permanent()}) {
    const auto result = try_call(policies, fails(means));
    EXPECT_EQ(ending(result), "spare");
    EXPECT_TRUE(result.ok());
    EXPECT_TRUE(result.from_fallback());
    EXPECT_EQ(result.maybe_applied(), means != verdict::not_sent());
  }
}

TEST_P(fallbacks, leaves_a_success_and_the_callers_mistake_alone) {
  const auto policies = builder().fallback(reply{"spare"}).build();
  for (const verdict means : {verdict::success(), verdict::ignored()}) {
    const auto result = try_call(policies, fails(means, "own"));
    EXPECT_EQ(ending(result), "own");
    EXPECT_FALSE(result.from_fallback());
  }
  EXPECT_EQ(count_of(event_kind::fallback_used), 0);
}

TEST_P(fallbacks, answers_timeouts_and_rejections_which_the_breaker_inside_still_counts) {
  const auto policies =
      builder().fallback(echo()).circuit_breaker({.trip = consecutive_failures{2}}).timeout(1s).build();
  EXPECT_EQ(ending(try_call(policies, fails())), "for failed");
  EXPECT_EQ(ending(try_call(policies, succeeds().after(2s))), "for timed_out");
  const auto result = try_call(policies, succeeds());
  EXPECT_EQ(ending(result), "for circuit_open");
  EXPECT_FALSE(result.rejection());
  EXPECT_FALSE(result.maybe_applied());
}

TEST_P(fallbacks, answers_the_callers_deadline) {
  const auto policies = builder().fallback(echo()).build();
  EXPECT_EQ(ending(try_call(policies, succeeds().after(2s), {.deadline = at(1s)})), "for timed_out");
  EXPECT_EQ(ending(try_call(policies, succeeds(), {.deadline = at(1s)})), "for timed_out");
}

TEST_P(fallbacks, outside_a_retry_answers_once_and_sees_why_it_stopped) {
  const substitute explains = [](const outcome<reply>& failed) {
    return reply{std::string(to_string(failed.why_stopped())) + " " + std::to_string(failed.attempts())};
  };
  const auto result = try_call(builder().fallback(explains).retry().build(), fails());
  EXPECT_EQ(ending(result), "max_attempts 3");
  EXPECT_EQ(result.attempts(), 3);
  EXPECT_EQ(count_of(event_kind::fallback_used), 1);
}

TEST_P(fallbacks, inside_a_retry_leaves_it_something_to_do_only_by_failing) {
  EXPECT_EQ(try_call(builder().retry().fallback(echo()).build(), fails()).attempts(), 1);
  const auto result =
      try_call(builder().retry().fallback(echo(verdict::transient())).build(), {fails(), succeeds()});
  EXPECT_EQ(ending(result), "ok");
  EXPECT_FALSE(result.from_fallback());
}

TEST_P(fallbacks, chain_from_the_innermost_outwards_until_one_succeeds) {
  const auto chain = [&](verdict inner, verdict outer) {
    return try_call(builder().fallback(echo(outer)).fallback(echo(inner)).build(), fails());
  };
  EXPECT_EQ(ending(chain(verdict::success(), verdict::success())), "for failed");
  EXPECT_EQ(ending(chain(verdict::transient(), verdict::success())), "for for failed");
  EXPECT_EQ(chain(verdict::transient(), verdict::permanent()).verdict(), verdict::permanent());
}

TEST_P(fallbacks, inside_a_timeout_can_come_too_late) {
  const auto result = try_call(builder().timeout(1s).fallback(echo()).build(), fails().after(2s));
  EXPECT_EQ(ending(result), "timed_out");
  EXPECT_FALSE(result.from_fallback());
}

#ifdef __cpp_exceptions
TEST_P(fallbacks, answers_an_exception_and_clears_it) {
  const auto result = try_call(builder().fallback(echo()).build(), throws("boom"));
  EXPECT_EQ(ending(result), "for threw boom");
  EXPECT_EQ(text_of(result.exception()), "none");
}

TEST_P(fallbacks, what_one_throws_goes_to_the_next_or_to_the_caller) {
  const substitute broken = [](const outcome<reply>&) -> reply { throw std::runtime_error("no cache"); };
  EXPECT_EQ(ending(try_call(builder().fallback(echo()).fallback(broken).build(), fails())),
            "for threw no cache");
  const auto result = try_call(builder().fallback(broken).build(), succeeds(), {.deadline = at(0s)});
  EXPECT_EQ(ending(result), "threw no cache");
  EXPECT_FALSE(result.ok());
  EXPECT_TRUE(result.from_fallback());
}

TEST_P(fallbacks, an_exception_from_elsewhere_is_not_put_down_to_the_fallback) {
  const retry_options broken{.backoff = [](int) -> duration { throw std::logic_error("bug"); }};
  const auto result = try_call(builder().retry(broken).fallback(echo(verdict::transient())).build(), fails());
  EXPECT_EQ(ending(result), "threw bug");
  EXPECT_FALSE(result.from_fallback());
}
#endif

}  // namespace
}  // namespace seawall::test
