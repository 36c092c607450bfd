// The adaptive limit: whom it admits, and how latency and failures move it.

#include <algorithm>
#include <functional>
#include <vector>

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

class adaptive_fixture : public behaviour {
 protected:
  void use(const adaptive_limit_options& options) {
    limiter = adaptive_limiter(options, clock);
    limited = builder().with(limiter).build();
    restart();
  }

  /// Nests calls until one is refused, and returns how many were admitted.
  int room_for(priority level) {
    int admitted = 0;
    const call_options options{.priority = level};
    std::function<step(context&)> nests = [&](context&) {
      ++admitted;
      static_cast<void>(try_call(limited, nests, options));
      return fails(verdict::ignored());
    };
    static_cast<void>(try_call(limited, nests, options));
    return admitted;
  }

  /// Waves of as many calls as are admitted, to a server where more than `workers` slow each other down.
  /// Returns the limit after each wave.
  std::vector<int> flood(int waves, int workers, duration service) {
    std::vector<int> limits;
    for (int wave = 0; wave < waves; ++wave) {
      int inside = 0;
      std::function<step(context&)> nests = [&](context&) {
        ++inside;
        const bool innermost = try_call(limited, nests).attempts() == 0;
        return succeeds().after(innermost ? service * std::max(inside, workers) / workers : 0s);
      };
      static_cast<void>(try_call(limited, nests));
      limits.push_back(limit());
    }
    events.clear();
    return limits;
  }

  /// Where the limit has spent most of the second half of a flood.
  int settles_at(int workers, duration service) {
    std::vector<int> limits = flood(80, workers, service);
    std::sort(limits.begin() + 40, limits.end());
    return limits[60];
  }

  [[nodiscard]] int limit() const { return limiter.snapshot().limit; }

  adaptive_limiter limiter{{}, clock};
  pipeline<adaptive_limiter> limited = builder().with(limiter).build();
};

SEAWALL_BEHAVIOUR_SUITE(adaptive_limits, adaptive_fixture);

TEST_P(adaptive_limits, sheds_the_lowest_priority_first) {
  EXPECT_EQ(room_for(priority::low), 15);
  EXPECT_EQ(room_for(priority::normal), 20);
  EXPECT_EQ(room_for(priority::high), 25);
  EXPECT_EQ(limiter.snapshot().in_use, 0);
}

TEST_P(adaptive_limits, no_priority_is_shut_out_or_passes_max_limit) {
  use({.initial_limit = 1, .min_limit = 1, .max_limit = 1});
  for (const priority level : {priority::low, priority::normal, priority::high})
    EXPECT_EQ(room_for(level), 1);
}

TEST_P(adaptive_limits, a_refusal_is_local_and_immediate) {
  use({.initial_limit = 1, .min_limit = 1});
  const held_call holder = hold(limited);
  const circuit_breaker breaker({.trip = consecutive_failures{1}}, clock);
  const auto result = try_call(builder().with(breaker).with(limiter).build(), succeeds());
  EXPECT_EQ(ending(result), "overloaded");
  EXPECT_FALSE(result.maybe_applied());
  EXPECT_EQ(breaker.state(), circuit_state::closed);
  EXPECT_EQ(trace(), "rejected call_failed");
  EXPECT_EQ(now(), 0s);
}

TEST_P(adaptive_limits, finds_the_capacity_from_below_or_above_without_seeing_the_server_at_rest) {
  for (const int initial : {2, 8, 60}) {
    use({.initial_limit = initial, .max_limit = 60, .min_calls = 10});
    EXPECT_EQ(settles_at(8, 10ms), 12) << initial;
    EXPECT_EQ(limiter.snapshot().baseline, 10ms) << initial;
  }
}

TEST_P(adaptive_limits, follows_the_number_of_workers) {
  use({.min_calls = 10});
  for (const int workers : {12, 6, 16}) EXPECT_EQ(settles_at(workers, 10ms), workers * 3 / 2);
}

TEST_P(adaptive_limits, learns_a_baseline_that_has_moved) {
  use({.min_calls = 10});
  for (const duration service : times{10ms, 40ms, 4ms}) {
    EXPECT_EQ(settles_at(8, service), 12);
    EXPECT_EQ(limiter.snapshot().baseline, service);
  }
}

TEST_P(adaptive_limits, probes_do_not_let_the_limit_creep_up) {
  use({.initial_limit = 4, .min_calls = 10});
  const std::vector<int> limits = flood(400, 4, 10ms);
  EXPECT_EQ(*std::max_element(limits.begin(), limits.end()), 6);
  EXPECT_EQ(*std::min_element(limits.begin() + 100, limits.end()), 3);
}

TEST_P(adaptive_limits, grows_no_further_than_max_limit) {
  use({.max_limit = 33, .min_calls = 10});
  const std::vector<int> limits = flood(30, 1000, 10ms);
  EXPECT_EQ(*std::max_element(limits.begin(), limits.end()), 33);
}

TEST_P(adaptive_limits, a_limit_that_is_not_used_stays_where_it_is) {
  use({.min_calls = 5});
  for (const duration takes : times{10ms, 0s}) repeat(100, limited, succeeds().after(takes));
  EXPECT_EQ(limit(), 20);
  EXPECT_EQ(count_of(event_kind::limit_changed), 0);
}

TEST_P(adaptive_limits, a_long_tail_makes_the_next_round_longer) {
  use({});
  repeat(99, limited, succeeds().after(76ms));
  repeat(1, limited, succeeds().after(2376ms));  // 24 times the mean, so four times as long
  repeat(399, limited, succeeds().after(1s));
  EXPECT_EQ(limit(), 20);
  repeat(1, limited, succeeds().after(1s));
  EXPECT_EQ(limit(), 10);
}

TEST_P(adaptive_limits, failures_lower_it_to_min_limit_with_an_event_for_each_change) {
  for (const verdict means : {verdict::transient(), verdict::not_sent()}) {
    use({.initial_limit = 10, .min_limit = 3, .min_calls = 20});
    repeat(19, limited, fails(means));
    EXPECT_EQ(limit(), 10);
    repeat(200, limited, fails(means));
    std::vector<int> told;
    for (const event& change : events_of(event_kind::limit_changed)) told.push_back(change.limit);
    EXPECT_EQ(told, (std::vector{9, 7, 5, 4, 3}));
    EXPECT_EQ(settles_at(8, 10ms), 12);
  }
}

TEST_P(adaptive_limits, the_way_back_from_failures_ends_at_a_new_max_limit) {
  use({.initial_limit = 60, .min_calls = 10});
  repeat(900, limited, fails());
  ASSERT_EQ(limit(), 2);
  limiter.reconfigure({.initial_limit = 10, .max_limit = 10, .min_calls = 10});
  EXPECT_EQ(settles_at(4, 10ms), 6);
}

TEST_P(adaptive_limits, failures_up_to_max_failure_rate_are_borne) {
  for (const int failures : {10, 11}) {
    use({});
    repeat(failures, limited, fails());
    repeat(100 - failures, limited, succeeds().after(8ms));
    EXPECT_EQ(limit(), failures == 10 ? 20 : 19);
    EXPECT_EQ(limiter.snapshot().baseline, failures == 10 ? 8ms : 0ms);
  }
}

TEST_P(adaptive_limits, ignored_and_permanent_results_teach_it_nothing) {
  use({.initial_limit = 2, .min_calls = 4});
  repeat(3, limited, succeeds().after(10ms));
  repeat(50, limited, fails(verdict::ignored()).after(1s));
  repeat(50, limited, fails(verdict::permanent()).after(1s));
  EXPECT_EQ(ending(try_call(limited, fails().after(2s), {.stop = cancelled_after(1s)})), "cancelled");
  EXPECT_EQ(limiter.snapshot().baseline, 0s);
  repeat(1, limited, succeeds().after(10ms));
  EXPECT_EQ(limiter.snapshot().baseline, 10ms);
  EXPECT_EQ(limiter.snapshot().in_use, 0);
}

TEST_P(adaptive_limits, only_a_failure_that_load_can_cause_lowers_it) {
  for (const auto& [means, lowers] :
       {std::pair{verdict::again(), false}, std::pair{detail::blameless(verdict::transient()), false},
        std::pair{detail::callers_mistake(), false}, std::pair{detail::send_no_more(), true},
        std::pair{detail::unrepeatable_failure(), true}}) {
    use({});
    repeat(100, limited, fails(means).after(1ms));
    EXPECT_EQ(limit(), lowers ? 19 : 20) << to_string(means.kind());
    EXPECT_EQ(limiter.snapshot().baseline, 0s);
  }
}

TEST_P(adaptive_limits, one_made_by_the_builder_measures_on_the_pipelines_clock) {
  const auto own = builder().adaptive_limit({.min_calls = 40}).build();
  repeat(40, own, succeeds().after(1s));
  repeat(40, own, succeeds().after(2s));
  ASSERT_EQ(count_of(event_kind::limit_changed), 1);
  EXPECT_EQ(events_of(event_kind::limit_changed)[0].limit, 15);
}

TEST_P(adaptive_limits, the_operation_sees_the_priority) {
  std::vector<priority> seen;
  const script looks = [&](context& ctx) {
    seen.push_back(ctx.priority());
    return succeeds();
  };
  EXPECT_TRUE(try_call(limited, looks).ok());
  EXPECT_TRUE(try_call(limited, looks, {.priority = priority::high}).ok());
  EXPECT_EQ(seen, (std::vector{priority::normal, priority::high}));
}

}  // namespace
}  // namespace seawall::test
