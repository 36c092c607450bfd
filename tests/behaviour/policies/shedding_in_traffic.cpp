// The adaptive limit and the throttle among many overlapping calls: they shed overload, and nothing else.

#include <cmath>
#include <functional>
#include <utility>

#include "support/behaviour.hpp"
#include "support/traffic.hpp"

namespace seawall::test {
namespace {

class shedding : public traffic {
 protected:
  void use(const adaptive_limit_options& options) {
    drain();
    limiter = adaptive_limiter(options, clock);
    limited = builder().with(limiter).build();
  }

  void takes(const std::function<duration()>& latency) {
    dependency = [latency](context&) { return succeeds().after(latency()); };
  }

  std::function<duration()> tail(double share, duration slow) {
    return [=, this] { return draw() < share ? slow : 5ms; };
  }

  /// A share of the callers wait only for `patience`.
  void impatient(double share, duration patience) {
    caller = [=, this] { return call_options{.deadline = clock->now() + (draw() < share ? patience : 1h)}; };
  }

  std::stop_token cancelled_after(duration delay) {
    const std::stop_source source = new_stop_source();
    clock->call_after(delay, [source] { std::stop_source(source).request_stop(); });
    return source.get_token();
  }

  [[nodiscard]] int limit() const { return limiter.snapshot().limit; }

  adaptive_limiter limiter{{}, clock};
  pipeline<adaptive_limiter> limited = builder().with(limiter).build();
};

TEST_F(shedding, a_long_tail_is_not_taken_for_a_queue) {
  const std::function<duration()> pareto = [&] { return any_duration(5ms * std::pow(draw(), -0.9)); };
  for (const auto& latency : {tail(0.02, 755ms), tail(0.005, 2s), tail(0.1, 100ms), pareto}) {
    use({});
    takes(latency);
    EXPECT_EQ(offer(limited, 300, 30s).shed, 0);
  }
}

TEST_F(shedding, slow_calls_that_end_after_the_first_rounds_are_not_a_queue) {
  use({.initial_limit = 200});
  takes(tail(0.2, 300ms));
  EXPECT_EQ(offer(limited, 2000, 4s).shed, 0);
}

TEST_F(shedding, a_tail_that_appears_later_is_not_a_queue) {
  takes(tail(0, 0s));
  offer(limited, 300, 3s);
  takes(tail(0.02, 755ms));
  EXPECT_EQ(offer(limited, 300, 20s).shed, 0);
}

TEST_F(shedding, a_queue_is_found_behind_a_long_tail) {
  workers = 10;
  takes(tail(0.02, 755ms));
  offer(limited, 250, 10s);
  offer(limited, 1000, 5s);
  const tally& surge = offer(limited, 1000, 5s);
  EXPECT_GT(surge.latencies.size(), 0.8 * 500 * 5);
  EXPECT_LT(surge.percentile(50), 40ms);
}

TEST_F(shedding, a_surge_does_not_raise_the_baseline_of_a_dependency_that_was_at_rest) {
  use({.initial_limit = 100});
  workers = 10;
  takes([] { return 100ms; });
  offer(limited, 50, 10s);
  offer(limited, 200, 15s);
  EXPECT_LT(limiter.snapshot().baseline, 150ms);
  EXPECT_LT(offer(limited, 200, 5s).percentile(50), 250ms);
}

TEST_F(shedding, the_limit_comes_back_soon_after_any_kind_of_outage) {
  const step healthy = succeeds().after(500ms);
  const std::pair<duration, script> outages[] = {
      {40s, fails(verdict::not_sent()).after(1ms)},
      {40s, [&](context&) { return draw() < 0.5 ? fails().after(1ms) : healthy; }},
      {200s, fails().after(1s)}};
  for (const auto& [length, outage] : outages) {
    use({.initial_limit = 40});
    dependency = script(healthy);
    offer(limited, 40, 5s);
    dependency = outage;
    offer(limited, 40, length);
    EXPECT_EQ(limit(), 2);
    dependency = script(healthy);
    offer(limited, 40, 12s);
    EXPECT_EQ(offer(limited, 40, 10s).shed, 0);
  }
}

TEST_F(shedding, the_limit_comes_back_after_an_outage_that_has_let_up_many_times) {
  use({.initial_limit = 40});
  for (int spell = 0; spell < 5; ++spell) {
    dependency = script(fails().after(1ms));
    offer(limited, 40, spell == 0 ? 30s : 8s);
    takes([] { return 500ms; });
    offer(limited, 40, 3s);
  }
  offer(limited, 40, 5s);
  EXPECT_EQ(offer(limited, 40, 10s).shed, 0);
}

TEST_F(shedding, the_limit_stays_down_where_the_failures_come_back_with_the_load) {
  use({.initial_limit = 60});
  int inside = 0;
  dependency = [&](context&) {
    if (inside == 5) return fails();
    ++inside;
    clock->call_after(50ms, [&] { --inside; });
    return succeeds().after(50ms);
  };
  offer(limited, 500, 5s);
  int highest = 0;
  for (int look = 0; look < 500; ++look) {
    offer(limited, 500, 10ms);
    highest = std::max(highest, limit());
  }
  EXPECT_EQ(highest, 6);
  drain();
}

TEST_F(shedding, the_quick_successes_of_impatient_callers_do_not_lower_the_baseline) {
  use({.initial_limit = 40});
  takes([&] { return draw() < 0.5 ? 2ms : 58ms; });
  for (const double share : {0.0, 0.95, 0.0, 0.5}) {
    impatient(share, 5ms);
    EXPECT_EQ(offer(limited, 400, 5s).shed, 0) << share;
    EXPECT_GT(limiter.snapshot().baseline, 24ms) << share;
  }
}

TEST_F(shedding, patient_callers_who_come_after_impatient_ones_are_not_shed) {
  use({.initial_limit = 40});
  takes([&] { return exponential(30ms); });
  for (const double share : {1.0, 0.95, 0.0}) {
    impatient(share, 10ms);
    EXPECT_EQ(offer(limited, 400, 8s).shed, 0) << share;
  }
}

TEST_F(shedding, slow_calls_that_no_caller_waits_for_are_no_overload) {
  use({.initial_limit = 40});
  takes([&] { return draw() < 0.8 ? 1ms : 100ms; });
  for (const double share : {1.0, 0.0}) {
    impatient(share, 20ms);
    EXPECT_EQ(offer(limited, 400, 8s).shed, 0) << share;
  }
}

TEST_F(shedding, overload_lowers_the_limit_though_every_caller_gives_up) {
  workers = 10;
  takes([&] { return 25ms + exponential(25ms); });
  for (const duration patience : times{150ms, 400ms}) {
    for (const bool cancels : {false, true}) {
      use({.initial_limit = 100});
      impatient(1, patience);
      if (cancels) caller = [&, patience] { return call_options{.stop = cancelled_after(patience)}; };
      offer(limited, 100, 4s);
      offer(limited, 400, 20s);
      EXPECT_GT(offer(limited, 400, 5s).latencies.size(), 0.8 * 200 * 5) << patience.count() << cancels;
      EXPECT_LT(limit(), 30);
    }
  }
}

TEST_F(shedding, a_throttle_opens_within_a_window_of_a_recovery_though_a_few_calls_still_fail) {
  for (const double ratio : {1.1, 2.0}) {
    const auto throttled = builder().with(throttler({.ratio = ratio}, clock)).build();
    dependency = script(fails());
    EXPECT_GT(offer(throttled, 200, 15s).shed_share(), 0.9);
    dependency = [&](context&) { return draw() < 0.01 ? fails() : succeeds(); };
    offer(throttled, 200, 10s);
    EXPECT_EQ(offer(throttled, 200, 5s).shed, 0);
  }
}

}  // namespace
}  // namespace seawall::test
