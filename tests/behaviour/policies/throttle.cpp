// Client-side throttling: how much it lets through, and whose calls go first.

#include <array>
#include <string>

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

class throttle_fixture : public behaviour {
 protected:
  void use(const throttle_options& options) {
    throttle = throttler(options, clock);
    throttled = builder().seed(1).with(throttle).build();
    restart();
  }

  /// For each second, 50 calls of each priority go to a server that accepts `capacity` calls a second.
  /// Returns how many were sent in the last ten seconds, lowest priority first.
  std::array<int, 3> offer(int seconds, int capacity) {
    std::array<int, 3> sent{};
    for (int second = 0; second < seconds; ++second) {
      int left = capacity;
      const script server = [&](context&) { return left-- > 0 ? succeeds() : fails(); };
      for (std::size_t call = 0; call < 150; ++call) {
        const int attempts =
            try_call(throttled, server, {.priority = static_cast<priority>(call % 3)}).attempts();
        if (second >= seconds - 10) sent.at(call % 3) += attempts;
      }
      clock->advance(1s);
      events.clear();
    }
    return sent;
  }

  [[nodiscard]] double pass_rate() const { return throttle.snapshot().pass_rate; }

  throttler throttle{{}, clock};
  pipeline<throttler> throttled = builder().seed(1).with(throttle).build();
};

SEAWALL_BEHAVIOUR_SUITE(throttles, throttle_fixture);

TEST_P(throttles, sheds_nothing_while_enough_is_accepted) {
  EXPECT_EQ(offer(12, 80), (std::array{500, 500, 500}));
}

TEST_P(throttles, the_chance_is_the_allowance_over_the_requests) {
  use({.ratio = 1.5, .free_calls = 3});
  EXPECT_EQ(repeat(10, throttled, succeeds()), 10);
  EXPECT_EQ(repeat(8, throttled, fails()), 8);
  EXPECT_EQ(pass_rate(), 1);
  repeat(19, throttled, fails());
  EXPECT_EQ(throttle.snapshot().requests, 37);
  EXPECT_EQ(throttle.snapshot().accepts, 10);
  EXPECT_DOUBLE_EQ(pass_rate(), (1.5 * 10 + 3 + 1) / (37 + 1));
}

TEST_P(throttles, sends_ratio_times_what_is_accepted_and_sheds_the_lowest_priority_first) {
  const auto [low, normal, high] = offer(22, 38);
  EXPECT_EQ(high, 500);
  EXPECT_NEAR(normal, 2 * 380 + 20 - 500, 50);
  EXPECT_NEAR(low, 0.05 * 500, 15);
}

TEST_P(throttles, lets_some_of_every_priority_through_to_a_dead_server_and_so_recovers) {
  for (const int sent : offer(20, 0)) {
    EXPECT_GT(sent, 10);
    EXPECT_LT(sent, 50);
  }
  EXPECT_EQ(offer(20, 150), (std::array{500, 500, 500}));
}

TEST_P(throttles, forgets_after_the_window) {
  for (const duration window : times{100ms, 10s, 1h}) {
    use({.window = window});
    advance_to(window - clock->now().time_since_epoch() % window);
    repeat(100, throttled, fails(verdict::not_sent()));
    clock->advance(window - 1ns);
    EXPECT_DOUBLE_EQ(pass_rate(), 21.0 / 101);
    clock->advance(1ns);
    EXPECT_EQ(pass_rate(), 1);
    EXPECT_EQ(repeat(5, throttled, succeeds()), 5);
    EXPECT_EQ(throttle.snapshot().requests, 5);
  }
}

TEST_P(throttles, a_permanent_failure_was_accepted_and_an_ignored_result_is_not_counted) {
  EXPECT_EQ(repeat(50, throttled, fails(verdict::ignored())), 50);
  EXPECT_EQ(throttle.snapshot().requests, 0);
  EXPECT_EQ(repeat(50, throttled, fails(verdict::permanent())), 50);
  EXPECT_EQ(throttle.snapshot().accepts, 50);
}

TEST_P(throttles, only_a_failure_that_load_can_cause_closes_it) {
  for (const auto& [means, closes] :
       {std::pair{verdict::again(), false}, std::pair{detail::blameless(verdict::transient()), false},
        std::pair{detail::callers_mistake(), false}, std::pair{detail::send_no_more(), true},
        std::pair{detail::unrepeatable_failure(), true}}) {
    use({});
    EXPECT_EQ(repeat(100, throttled, fails(means)) < 100, closes) << to_string(means.kind());
    EXPECT_EQ(throttle.snapshot().requests, closes ? 100 : 0);
    EXPECT_EQ(throttle.snapshot().accepts, 0);
  }
}

TEST_P(throttles, a_call_in_flight_is_not_yet_a_request) {
  held_call holder = hold(throttled);
  EXPECT_EQ(throttle.snapshot().requests, 0);
  holder.finish();
  EXPECT_EQ(throttle.snapshot().requests, 1);
}

TEST_P(throttles, a_refusal_is_local_and_immediate) {
  use({.free_calls = 0, .min_pass_rate = 0.001});
  repeat(500, throttled, fails());
  restart();
  const circuit_breaker breaker({.trip = consecutive_failures{1}}, clock);
  const auto result = try_call(builder().seed(1).with(breaker).with(throttle).build(), fails());
  EXPECT_EQ(ending(result), "throttled");
  EXPECT_FALSE(result.maybe_applied());
  EXPECT_EQ(breaker.state(), circuit_state::closed);
  EXPECT_EQ(trace(), "rejected call_failed");
}

TEST_P(throttles, the_pipelines_seed_and_clock_decide) {
  const auto pattern = [&](std::uint64_t seed) {
    const auto own = builder().seed(seed).throttle().build();
    std::string sent;
    for (int call = 0; call < 100; ++call) sent += std::to_string(repeat(1, own, fails()));
    clock->advance(10s);
    EXPECT_EQ(repeat(20, own, fails()), 20);
    return sent;
  };
  EXPECT_EQ(pattern(7), pattern(7));
  EXPECT_NE(pattern(7), pattern(8));
}

}  // namespace
}  // namespace seawall::test
