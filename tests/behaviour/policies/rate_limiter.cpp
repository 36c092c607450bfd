// The rate limiter: its burst, the exact time of each permit, and waiting for one.

#include <cstdint>

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

class limiter_fixture : public behaviour {
 protected:
  void use(const rate_limit_options& options) {
    limit = rate_limiter(options, clock);
    limited = builder().with(limit).build();
    restart();
  }

  /// Makes a call that must be refused at once, and returns its `retry_after`.
  duration refusal(const pipeline<rate_limiter>& policies, const call_options* options = nullptr) {
    const duration before = now();
    const auto result = try_call(policies, succeeds(), options);
    EXPECT_EQ(ending(result), "rate_limited");
    EXPECT_EQ(result.attempts(), 0);
    EXPECT_EQ(now(), before);
    return result.verdict().retry_after();
  }

  rate_limiter limit{{.permits = 1, .max_wait = 1h}, clock};
  pipeline<rate_limiter> limited = builder().with(limit).build();
};

SEAWALL_BEHAVIOUR_SUITE(rate_limiters, limiter_fixture);

TEST_P(rate_limiters, admits_the_burst_then_the_rate_and_saves_no_more_than_the_burst) {
  const auto policies = builder().rate_limit({.permits = 10, .per = 1s, .burst = 3}).build();
  EXPECT_EQ(repeat(9, policies, succeeds()), 3);
  advance_to(250ms);
  EXPECT_EQ(repeat(9, policies, fails()), 2);
  EXPECT_EQ(refusal(policies), 50ms);
  advance_to(1h);
  EXPECT_EQ(repeat(9, policies, succeeds()), 3);
}

TEST_P(rate_limiters, starts_full_at_any_clock_reading) {
  for (const duration reading : times{0s, 5s, 1'000'000'000s, 9'000'000'000s}) {
    clock->advance(reading - clock->now().time_since_epoch());
    use({.permits = 1, .per = 10'000s, .burst = 2});
    EXPECT_EQ(repeat(3, limited, succeeds()), 2);
    EXPECT_EQ(refusal(limited), 10'000s);
  }
}

// Without a listener, a blocking call is refused by other code.
TEST_P(rate_limiters, admits_at_exactly_retry_after_and_not_a_nanosecond_before) {
  for (const double permits : {2e-7, 0.3, 1.0, 3.0, 17.0, 999'983.0, 49e6, 50e6}) {
    use({.permits = permits, .burst = 2});
    const auto unheard = pipeline_builder("unheard").clock(clock).with(limit).build();
    EXPECT_EQ(repeat(3, limited, succeeds()), 2);
    for (int round = 0; round < 5; ++round) {
      const duration wait = refusal(limited);
      EXPECT_NEAR(static_cast<double>(wait.count()), 1e9 / permits, 1.1);
      EXPECT_EQ(refusal(unheard), wait);
      EXPECT_EQ(limit.snapshot().retry_after, wait);
      clock->advance(wait - 1ns);
      EXPECT_EQ(refusal(unheard), 1ns);
      clock->advance(1ns);
      EXPECT_EQ(repeat(2, limited, succeeds()), 1);
    }
  }
}

TEST_P(rate_limiters, a_rate_that_does_not_divide_a_second_does_not_drift) {
  for (const int permits : {3, 7, 13, 60}) {
    for (const duration max_wait : times{0s, 1s}) {
      use({.permits = static_cast<double>(permits), .max_wait = max_wait});
      for (std::int64_t taken = 0; taken <= 200; ++taken) {
        if (max_wait == 0s) clock->advance(limit.snapshot().retry_after);
        ASSERT_TRUE(try_call(limited, succeeds()).ok());
        ASSERT_EQ(now().count(), (taken * 1'000'000'000 + permits - 1) / permits) << permits;
      }
    }
  }
}

TEST_P(rate_limiters, calls_wait_in_order_for_up_to_max_wait) {
  use({.permits = 1, .max_wait = 2s});
  EXPECT_TRUE(try_call(limited, succeeds()).ok());
  const std::stop_token leaves = cancelled_after(500ms);
  clock->call_after(0s,
                    [&] { EXPECT_EQ(ending(try_call(limited, succeeds(), {.stop = leaves})), "cancelled"); });
  clock->call_after(0s, [&] { EXPECT_EQ(refusal(limited), 3s); });
  EXPECT_TRUE(try_call(limited, succeeds()).ok());
  EXPECT_EQ(repeat(2, limited, succeeds()), 2);
  EXPECT_EQ(starts, (times{0s, 1s, 2s, 3s}));
  EXPECT_EQ(events_of(event_kind::queued).at(1).duration, 2s);
}

TEST_P(rate_limiters, a_wait_that_would_reach_the_deadline_is_not_begun_and_takes_no_permit) {
  EXPECT_TRUE(try_call(limited, succeeds()).ok());
  const call_options too_soon{.deadline = at(1s)};
  EXPECT_EQ(refusal(limited, &too_soon), 1s);
  EXPECT_TRUE(try_call(limited, succeeds(), {.deadline = at(1s + 1ns)}).ok());
  EXPECT_EQ(starts, (times{0s, 1s}));
}

TEST_P(rate_limiters, a_call_that_is_already_cancelled_or_late_takes_no_permit) {
  const std::stop_token stop = cancelled_after(1s);
  advance_to(1s);
  EXPECT_EQ(ending(try_call(limited, succeeds(), {.stop = stop})), "cancelled");
  EXPECT_EQ(ending(try_call(limited, succeeds(), {.deadline = at(1s)})), "timed_out");
  EXPECT_EQ(limit.snapshot().available, 1);
}

TEST_P(rate_limiters, cancellation_ends_a_wait_and_gives_the_permit_back) {
  EXPECT_TRUE(try_call(limited, succeeds()).ok());
  EXPECT_EQ(ending(try_call(limited, succeeds(), {.stop = cancelled_after(400ms)})), "cancelled");
  EXPECT_EQ(now(), 400ms);
  EXPECT_EQ(clock->pending_timers(), 0U);
  EXPECT_EQ(limit.snapshot().retry_after, 600ms);
}

TEST_P(rate_limiters, pipelines_share_a_limiter_only_when_given_one) {
  use({.permits = 1, .burst = 3});
  EXPECT_EQ(repeat(2, limited, succeeds()), 2);
  EXPECT_EQ(limit.snapshot().available, 1);
  EXPECT_EQ(repeat(2, builder().with(limit).build(), succeeds()), 1);
  const auto recipe = builder().rate_limit({.permits = 1});
  EXPECT_EQ(repeat(2, recipe.build(), succeeds()) + repeat(2, recipe.build(), succeeds()), 2);
}

TEST_P(rate_limiters, events_tell_of_a_refusal_and_of_a_wait_with_their_lengths) {
  use({.permits = 1, .max_wait = 700ms});
  EXPECT_EQ(repeat(2, limited, succeeds()), 1);
  advance_to(300ms);
  EXPECT_TRUE(try_call(limited, succeeds()).ok());
  ASSERT_EQ(trace(), "call_succeeded rejected call_failed queued call_succeeded");
  EXPECT_EQ(events[1].code, errc::rate_limited);
  EXPECT_EQ(events[1].duration, 1s);
  EXPECT_EQ(events[3].duration, 700ms);
}

}  // namespace
}  // namespace seawall::test
