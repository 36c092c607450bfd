// When a retry policy tries again, how long it waits, and why it stops.

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(retry_limits, behaviour);

TEST_P(retry_limits, stops_at_the_first_success) {
  const auto policies = builder().retry({.max_attempts = 5, .backoff = constant(1s)}).build();
  const auto result = try_call(policies, {fails(), fails(verdict::not_sent()), succeeds()});
  EXPECT_TRUE(result.ok());
  EXPECT_EQ(result.attempts(), 3);
  EXPECT_EQ(result.why_stopped(), stop_reason::none);
  EXPECT_EQ(starts, (times{0s, 1s, 2s}));
}

TEST_P(retry_limits, max_attempts_includes_the_first_and_no_sleep_follows_the_last) {
  for (const int limit : {1, 2, 3, 10, 1000}) {
    restart();
    const auto policies = builder().retry({.max_attempts = limit, .backoff = constant(1s)}).build();
    const auto result = try_call(policies, fails());
    EXPECT_EQ(result.attempts(), limit);
    EXPECT_EQ(result.why_stopped(), stop_reason::max_attempts);
    EXPECT_EQ(now(), 1s * (limit - 1));
  }
}

TEST_P(retry_limits, defaults_to_three_attempts_with_full_jitter_from_100_ms) {
  const auto policies = builder().retry().seed(1).build();
  times longest{0s, 0s};
  for (int call = 0; call < 200; ++call) {
    restart();
    ASSERT_EQ(try_call(policies, fails()).attempts(), 3);
    longest = {std::max(longest[0], starts[1]), std::max(longest[1], starts[2] - starts[1])};
  }
  EXPECT_TRUE(longest[0] > 90ms && longest[0] <= 100ms) << longest[0].count();
  EXPECT_TRUE(longest[1] > 180ms && longest[1] <= 200ms) << longest[1].count();
}

TEST_P(retry_limits, does_not_retry_permanent_or_ignored_results) {
  for (const verdict means : {verdict::permanent(), verdict::ignored()}) {
    const auto result = try_call(builder().retry().build(), {fails(), fails(means, "final"), succeeds()});
    EXPECT_EQ(ending(result), "final");
    EXPECT_EQ(result.verdict(), means);
    EXPECT_EQ(result.why_stopped(), stop_reason::not_retryable);
  }
}

TEST_P(retry_limits, the_backoff_counts_from_the_end_of_an_attempt) {
  const auto policies = builder().retry({.max_attempts = 4, .backoff = exponential(1s, 3s)}).build();
  EXPECT_EQ(try_call(policies, fails().after(10s)).attempts(), 4);
  EXPECT_EQ(starts, (times{0s, 11s, 23s, 36s}));
}

TEST_P(retry_limits, returns_at_once_when_the_next_attempt_would_pass_max_elapsed) {
  struct sample {
    duration gap, limit;
    int attempts;
  };
  for (const auto& [gap, limit, attempts] :
       {sample{2s, 5s, 3}, sample{2s, 6s, 4}, sample{2s, 6s - 1ns, 3}, sample{7ms, 100ms, 15},
        sample{1h, 1min, 1}, sample{1s, 0s, 1}}) {
    restart();
    const auto policies =
        builder().retry({.max_attempts = 100, .backoff = constant(gap), .max_elapsed = limit}).build();
    const auto result = try_call(policies, fails());
    EXPECT_EQ(ending(result), "failed");
    EXPECT_EQ(result.attempts(), attempts);
    EXPECT_EQ(result.why_stopped(), stop_reason::max_elapsed);
    EXPECT_EQ(now(), gap * (attempts - 1));
  }
}

TEST_P(retry_limits, max_elapsed_includes_the_attempts_and_does_not_cut_one_short) {
  const auto policies =
      builder().retry({.max_attempts = 9, .backoff = constant(1s), .max_elapsed = 5s}).build();
  EXPECT_EQ(try_call(policies, fails().after(3s)).attempts(), 2);
  EXPECT_TRUE(try_call(policies, {fails(), succeeds().after(6s).or_when_stopped()}).ok());
  EXPECT_EQ(now(), 14s);
}

TEST_P(retry_limits, never_sleeps_up_to_or_past_a_deadline) {
  struct sample {
    duration limit, gap;
    int attempts;
  };
  for (const auto& [limit, gap, attempts] :
       {sample{500ms, 200ms, 3}, sample{400ms, 200ms, 2}, sample{400ms + 1ns, 200ms, 3}, sample{1s, 1h, 1}}) {
    const retry_options options{.max_attempts = 10, .backoff = constant(gap)};
    for (const bool from_caller : {false, true}) {
      restart();
      const auto result = from_caller
                              ? try_call(builder().retry(options).build(), fails(), {.deadline = at(limit)})
                              : try_call(builder().timeout(limit).retry(options).build(), fails());
      EXPECT_EQ(ending(result), "failed");
      EXPECT_EQ(result.attempts(), attempts);
      EXPECT_EQ(result.why_stopped(), stop_reason::deadline);
      EXPECT_EQ(now(), gap * (attempts - 1));
    }
  }
}

TEST_P(retry_limits, retry_after_is_a_floor_for_one_wait) {
  const auto policies = builder().retry({.max_attempts = 5, .backoff = constant(2s)}).build();
  const auto result = try_call(policies, {fails(verdict::transient(5s)), fails(verdict::transient(1s)),
                                          fails(verdict::not_sent(60s)), fails(), succeeds()});
  EXPECT_TRUE(result.ok());
  EXPECT_EQ(starts, (times{0s, 5s, 7s, 67s, 69s}));
}

TEST_P(retry_limits, a_negative_hint_gives_the_normal_backoff) {
  const auto policies = builder().retry({.backoff = constant(2s)}).build();
  for (const any_duration hint : {any_duration(-1ns), any_duration(-1s), {std::chrono::hours::min()}}) {
    restart();
    EXPECT_EQ(try_call(policies, fails(verdict::transient(hint))).attempts(), 3);
    EXPECT_EQ(starts, (times{0s, 2s, 4s}));
  }
}

TEST_P(retry_limits, gives_up_at_once_on_a_hint_above_60_s) {
  const auto policies = builder().retry().build();
  clock->advance(24h);
  for (const any_duration hint :
       {any_duration(60s + 1ns), any_duration(9'999'999'999s), {std::chrono::hours::max()}}) {
    restart();
    const auto result = try_call(policies, fails(verdict::transient(hint)));
    EXPECT_EQ(ending(result), "failed");
    EXPECT_EQ(result.why_stopped(), stop_reason::max_retry_after);
    EXPECT_EQ(result.verdict(), verdict::transient(hint));
    EXPECT_EQ(now(), 0s);
  }
}

TEST_P(retry_limits, gives_up_at_once_on_a_hint_past_another_limit) {
  const step busy = fails(verdict::transient(30s));
  EXPECT_EQ(try_call(builder().timeout(20s).retry().build(), busy).why_stopped(), stop_reason::deadline);
  EXPECT_EQ(try_call(builder().retry({.max_elapsed = 20s}).build(), busy).why_stopped(),
            stop_reason::max_elapsed);
  EXPECT_EQ(try_call(builder().retry({.max_retry_after = 20s}).build(), busy).why_stopped(),
            stop_reason::max_retry_after);
  EXPECT_EQ(now(), 0s);
}

TEST_P(retry_limits, an_endless_wait_is_never_begun) {
  constexpr auto endless = std::chrono::hours::max();
  const auto policies = builder().retry({.max_retry_after = endless, .max_elapsed = endless}).build();
  clock->advance(1s);
  EXPECT_EQ(try_call(policies, fails(verdict::transient(endless))).attempts(), 1);
  EXPECT_EQ(try_call(builder().retry({.backoff = constant(endless)}).build(), fails()).attempts(), 1);
  EXPECT_EQ(now(), 1s);
}

TEST_P(retry_limits, only_an_explicit_max_retry_after_bounds_the_backoff) {
  retry_options options{.max_attempts = 4, .backoff = exponential(1min, 1h)};
  EXPECT_EQ(try_call(builder().retry(options).build(), fails()).attempts(), 4);
  restart();
  options.max_retry_after = 2min;
  EXPECT_EQ(try_call(builder().retry(options).build(), fails()).why_stopped(), stop_reason::max_retry_after);
  EXPECT_EQ(starts, (times{0min, 1min, 3min}));
  EXPECT_EQ(now(), 3min);
}

TEST_P(retry_limits, interleaved_calls_keep_their_own_count_and_backoff) {
  const auto policies = builder().retry({.max_attempts = 4, .backoff = exponential(100s, 1h)}).build();
  int inner_attempts = 0;
  clock->call_after(110s, [&] { inner_attempts = try_call(policies, {fails(), succeeds()}).attempts(); });
  EXPECT_EQ(try_call(policies, fails()).attempts(), 4);
  EXPECT_EQ(inner_attempts, 2);
  EXPECT_EQ(starts, (times{0s, 100s, 110s, 210s, 300s, 700s}));
}

TEST_P(retry_limits, destroys_a_discarded_result_before_the_backoff) {
  std::weak_ptr<void> connection;
  const script connects = [&](context&) {
    step failure = fails();
    connection = failure.returns.connection = std::make_shared<int>();
    return failure;
  };
  bool open_in_backoff = true;
  clock->call_after(1ns, [&] { open_in_backoff = !connection.expired(); });
  const auto result = try_call(builder().retry({.backoff = constant(1s)}).build(), connects);
  EXPECT_FALSE(open_in_backoff);
  EXPECT_FALSE(connection.expired()) << "the last result is the caller's";
}

TEST_P(retry_limits, many_instant_attempts_do_not_exhaust_the_stack) {
  const auto policies = pipeline_builder("quiet")
                            .clock(clock)
                            .retry({.max_attempts = 100'000, .backoff = constant(0s)})
                            .build();
  EXPECT_EQ(try_call(policies, fails()).attempts(), 100'000);
}

TEST_P(retry_limits, a_success_carries_no_reason_from_an_inner_retry_that_gave_up) {
  const auto policies = builder().retry().retry({.max_attempts = 2}).build();
  const auto result = try_call(policies, {fails(), fails(), succeeds()});
  EXPECT_TRUE(result.ok());
  EXPECT_EQ(result.why_stopped(), stop_reason::none);
}

}  // namespace
}  // namespace seawall::test
