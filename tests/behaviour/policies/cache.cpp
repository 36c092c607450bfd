// The cache, for one caller at a time: freshness, stale values, invalidation and its bound.

#include <string>

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

class cache_fixture : public behaviour {
 protected:
  void use(const cache_options& options) {
    values = cache<reply>(options, clock);
    cached = builder().with(values).with(breaker).build();
  }

  outcome<reply> get(const script& plan, const std::string& key = "k") {
    return try_call(cached, plan, {.cache_key = key});
  }

  void load(const step& plan, const std::string& key = "k") { EXPECT_EQ(get(plan, key).attempts(), 1); }

  bool holds(const std::string& key) { return get(fails(verdict::ignored()), key).from_cache(); }

  const circuit_breaker breaker{{.trip = consecutive_failures{3}, .open_for = 1h}, clock};
  cache<reply> values{{.ttl = 60s}, clock};
  pipeline<cache<reply>, circuit_breaker> cached = builder().with(values).with(breaker).build();
};

SEAWALL_BEHAVIOUR_SUITE(caches, cache_fixture);

TEST_P(caches, a_value_is_fresh_for_its_ttl_from_the_end_of_its_load) {
  advance_to(100s);
  EXPECT_FALSE(get(succeeds("").after(5s)).from_cache());
  advance_to(165s - 1ns);
  const auto hit = get(succeeds("new"));
  EXPECT_EQ(ending(hit), "");
  EXPECT_TRUE(hit.ok() && hit.from_cache() && !hit.stale());
  EXPECT_EQ(hit.attempts(), 0);
  advance_to(165s);
  EXPECT_EQ(ending(get(succeeds("new"))), "new");
  EXPECT_EQ(trace(), "cache_miss call_succeeded cache_hit call_succeeded cache_miss call_succeeded");
}

TEST_P(caches, only_a_success_of_the_dependency_is_kept) {
  EXPECT_EQ(ending(get(fails())), "failed");
  const auto substituted = builder().with(values).fallback(reply{"substitute"}).build();
  EXPECT_EQ(ending(try_call(substituted, fails(), {.cache_key = "k"})), "substitute");
  EXPECT_EQ(values.snapshot().values, 0);
}

TEST_P(caches, the_last_good_value_answers_a_failure_and_an_open_breaker) {
  load(succeeds("old"));
  advance_to(1h);
  for (const int attempts : {1, 1, 1, 0}) {
    const auto result = get(fails());
    EXPECT_EQ(ending(result), "old");
    EXPECT_TRUE(result.ok() && result.stale() && result.from_cache());
    EXPECT_EQ(result.attempts(), attempts);
  }
  EXPECT_EQ(events_of(event_kind::stale_served).back().code, errc::circuit_open);
  EXPECT_EQ(ending(get(succeeds(), "other")), "circuit_open");
}

TEST_P(caches, but_not_a_cancellation_and_not_for_ever) {
  use({.ttl = 0s, .stale_for = 1min});
  load(succeeds("old"));
  EXPECT_EQ(ending(try_call(cached, fails().after(2s), {.stop = cancelled_after(1s), .cache_key = "k"})),
            "cancelled");
  advance_to(1min - 1ns);
  EXPECT_EQ(ending(get(fails())), "old");
  advance_to(1min);
  EXPECT_EQ(ending(get(fails())), "failed");
}

TEST_P(caches, what_the_dependency_has_denied_does_not_come_back_in_an_outage) {
  load(succeeds("secret"));
  advance_to(1h);
  EXPECT_EQ(ending(get(fails(verdict::ignored(), "gone"))), "gone");
  EXPECT_EQ(values.snapshot().values, 0);
  EXPECT_EQ(ending(get(fails())), "failed");
}

TEST_P(caches, no_other_ending_costs_it_the_last_good_value) {
  use({.ttl = 0s});
  load(succeeds("old"));
  for (const verdict told : {verdict::permanent(), verdict::again(), detail::send_no_more()})
    EXPECT_EQ(ending(get(fails(told))), "old");
  EXPECT_EQ(ending(get(fails(detail::callers_mistake()))), "failed");
  EXPECT_EQ(ending(get(fails())), "old");
}

TEST_P(caches, a_key_in_place_of_a_cache_key_is_reported) {
  EXPECT_EQ(try_call(cached, succeeds(), {.key = "k"}).attempts(), 1);
  EXPECT_EQ(try_call(cached, succeeds(), {.idempotent = false, .key = "k"}).attempts(), 1);
  EXPECT_EQ(trace(), "cache_skipped call_succeeded call_succeeded");
}

TEST_P(caches, a_stale_value_answers_the_callers_own_deadline) {
  load(succeeds("old"));
  advance_to(1h);
  EXPECT_TRUE(try_call(cached, succeeds().after(2s), {.deadline = at(1h + 1s), .cache_key = "k"}).stale());
}

TEST_P(caches, a_load_during_which_its_key_is_invalidated_is_not_stored) {
  clock->call_after(1s, [this] { values.invalidate("k"); });
  EXPECT_EQ(ending(get(succeeds().after(3s))), "ok");
  EXPECT_FALSE(holds("k"));
  clock->call_after(1s, [this] { values.clear(); });
  load(succeeds().after(3s));
  EXPECT_EQ(ending(get(fails())), "failed");
}

TEST_P(caches, writes_and_calls_without_a_key_go_past_it) {
  load(succeeds("read"));
  EXPECT_EQ(ending(try_call(cached, succeeds("write"), {.idempotent = false, .cache_key = "k"})), "write");
  EXPECT_EQ(repeat(2, cached, succeeds()), 2);
  EXPECT_EQ(ending(get(fails())), "read");
}

TEST_P(caches, it_stays_within_its_bound_and_keeps_what_is_in_use) {
  use({.max_entries = 10});
  load(succeeds(), "hot");
  for (int key = 0; key < 200; ++key) {
    ASSERT_TRUE(holds("hot")) << key;
    load(succeeds(), std::to_string(key));
  }
  EXPECT_EQ(values.snapshot().values, 10);
  EXPECT_TRUE(holds("199"));
  EXPECT_FALSE(holds("0"));
  EXPECT_EQ(ending(get(succeeds(), std::string(1024, 'k'))), "ok");
  EXPECT_EQ(ending(get(succeeds(), std::string(1025, 'k'))), "key_too_long");
}

TEST_P(caches, a_new_ttl_applies_to_the_values_held) {
  load(succeeds());
  advance_to(90s);
  values.reconfigure({.ttl = 2min});
  EXPECT_TRUE(holds("k"));
}

}  // namespace
}  // namespace seawall::test
