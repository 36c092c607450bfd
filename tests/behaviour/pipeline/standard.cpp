// The standard pipeline has the right order, and a budget on its own clock.

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(standard_pipelines, behaviour);

TEST_P(standard_pipelines, times_out_each_attempt_and_then_the_whole_call) {
  const standard_pipeline policies = builder()
                                         .standard({.timeout = 250ms,
                                                    .retry = {.max_attempts = 9, .backoff = constant(0s)},
                                                    .attempt_timeout = 100ms})
                                         .build();
  EXPECT_EQ(ending(try_call(policies, fails().after(1h).or_when_stopped())), "timed_out");
  EXPECT_EQ(starts, (times{0ms, 100ms, 200ms}));
  EXPECT_EQ(now(), 250ms);
}

TEST_P(standard_pipelines, keeps_retries_to_a_budget_and_then_opens) {
  const standard_pipeline policies =
      builder().standard({.timeout = 2s, .retry = {.backoff = constant(0s)}}).build();
  repeat(3, policies, fails());
  EXPECT_EQ(starts.size(), 3U + 5U);
  EXPECT_EQ(try_call(policies, fails()).why_stopped(), stop_reason::budget);
  advance_to(1s);
  EXPECT_EQ(try_call(policies, fails()).attempts(), 3);
  repeat(20, policies, fails());
  EXPECT_EQ(ending(try_call(policies, succeeds())), "circuit_open");
}

}  // namespace
}  // namespace seawall::test
