// Per-key policies: keys do not affect each other, and the table's bound never frees a call that is held
// back.

#include <string>

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

class per_key_fixture : public behaviour {
 protected:
  template <class Pipeline>
  std::string call_for(const Pipeline& policies, const std::string& key, const script& plan = succeeds()) {
    return ending(try_call(policies, plan, {.key = key}));
  }

  auto breakers(int max_keys) {
    hosts = per_key<circuit_breaker>({.trip = consecutive_failures{1}, .open_for = 10s}, {max_keys}, clock);
    return builder().with(hosts).build();
  }

  per_key<circuit_breaker> hosts{{}};
};

SEAWALL_BEHAVIOUR_SUITE(per_key_policies, per_key_fixture);

TEST_P(per_key_policies, each_key_has_a_breaker_of_its_own) {
  const auto policies = breakers(10);
  EXPECT_EQ(call_for(policies, "a"), "ok");
  EXPECT_EQ(call_for(policies, "a", fails()), "failed");
  EXPECT_EQ(call_for(policies, "a"), "circuit_open");
  EXPECT_EQ(call_for(policies, "A"), "ok");
  EXPECT_EQ(ending(try_call(policies, fails())), "failed");
  EXPECT_EQ(call_for(policies, ""), "circuit_open");
  EXPECT_EQ(events_of(event_kind::circuit_changed).size(), 2U);
  advance_to(10s);
  EXPECT_EQ(call_for(policies, "a"), "ok");
  EXPECT_EQ(hosts.at("a")->state(), circuit_state::closed);
}

TEST_P(per_key_policies, a_trip_names_its_key_also_when_a_success_causes_it) {
  std::string tripped;
  const auto policies = builder()
                            .on_event([&](const event& told) {
                              if (told.kind == event_kind::circuit_changed) tripped = told.key;
                            })
                            .per_key<circuit_breaker>({.trip = failure_rate{.min_calls = 2}})
                            .build();
  call_for(policies, "a", fails());
  call_for(policies, "a");
  EXPECT_EQ(tripped, "a");
}

TEST_P(per_key_policies, a_flood_of_keys_evicts_neither_an_open_breaker_nor_a_busy_bulkhead) {
  const per_key<circuit_breaker> opens({.trip = consecutive_failures{1}}, {.max_keys = 100}, clock);
  const per_key<bulkhead> fills({.max_concurrent = 1}, {.max_keys = 100});
  const auto policies = pipeline_builder("test").clock(clock).with(opens).with(fills).build();
  call_for(policies, "sick", fails());
  held_call busy([&](const script& plan) { return try_call(policies, plan, {.key = "busy"}); });
  for (int key = 0; key < 100'000; ++key)
    ASSERT_TRUE(policies.try_call([] { return 0; }, {.key = std::to_string(key)}).ok());
  EXPECT_EQ(opens.snapshot().keys, 100);
  EXPECT_EQ(fills.snapshot().keys, 100);
  EXPECT_EQ(call_for(policies, "sick"), "circuit_open");
  EXPECT_EQ(call_for(policies, "busy"), "bulkhead_full");
}

TEST_P(per_key_policies, a_table_of_open_breakers_refuses_new_keys_until_one_would_admit_a_probe) {
  const auto policies = breakers(2);
  hosts.at("forced")->force_open();
  call_for(policies, "sick", fails());
  EXPECT_EQ(hosts.snapshot().holding_back, 2);
  EXPECT_EQ(call_for(policies, "new"), "table_full");
  EXPECT_FALSE(hosts.at("new"));
  advance_to(10s);
  EXPECT_EQ(call_for(policies, "new"), "ok");
  EXPECT_EQ(call_for(policies, "forced"), "circuit_open");
}

TEST_P(per_key_policies, a_policy_that_someone_holds_stays_in_the_table) {
  const auto policies = breakers(2);
  const circuit_breaker held = *hosts.at("mine");
  for (const char* key : {"a", "b", "c"}) EXPECT_EQ(call_for(policies, key), "ok");
  held.force_open();
  EXPECT_EQ(call_for(policies, "mine"), "circuit_open");
}

TEST_P(per_key_policies, every_way_out_unpins_the_key) {
  const auto policies =
      builder().per_key<bulkhead>({.max_concurrent = 1, .max_queued = 1, .max_wait = 1s}, {1}).build();
  for (int round = 0; round < 3; ++round) {
    const std::string key = std::to_string(round);
    EXPECT_EQ(call_for(policies, key), "ok");
    EXPECT_EQ(call_for(policies, key, fails()), "failed");
    held_call busy([&](const script& plan) { return try_call(policies, plan, {.key = key}); });
    EXPECT_EQ(call_for(policies, key), "bulkhead_full");
    EXPECT_EQ(ending(try_call(policies, succeeds(), {.stop = cancelled_after(1ms), .key = key})),
              "cancelled");
    EXPECT_EQ(call_for(policies, "other"), "table_full");
  }
}

TEST_P(per_key_policies, other_keys_cannot_win_a_tenant_its_permits_back) {
  const auto policies =
      builder().per_key<rate_limiter>({.permits = 1, .per = 1min, .max_wait = 10s}, {2}).build();
  EXPECT_EQ(call_for(policies, "a"), "ok");
  EXPECT_EQ(call_for(policies, "b"), "ok");
  EXPECT_EQ(call_for(policies, "c"), "table_full");
  EXPECT_EQ(call_for(policies, "a"), "rate_limited");
  advance_to(55s);
  EXPECT_EQ(call_for(policies, "a"), "ok");
  EXPECT_EQ(now(), 1min);
  EXPECT_EQ(call_for(policies, "c"), "ok");
}

TEST_P(per_key_policies, limits_that_learn_do_so_for_each_key) {
  const auto policies = builder().seed(1).per_key<throttler>({}).per_key<adaptive_limiter>({}).build();
  for (int call = 0; call < 200; ++call) call_for(policies, "sick", fails());
  const int throttled = count_of(event_kind::rejected);
  EXPECT_GT(throttled, 100);
  for (int call = 0; call < 20; ++call) EXPECT_EQ(call_for(policies, "well"), "ok");
}

TEST_P(per_key_policies, a_throttle_stays_in_the_table_for_as_long_as_it_is_shedding) {
  const per_key<throttler> throttles({}, {.max_keys = 1}, clock);
  const auto policies = builder().seed(1).with(throttles).per_key<adaptive_limiter>({}).build();
  for (int call = 0; call < 200; ++call) call_for(policies, "sick", fails());
  EXPECT_EQ(call_for(policies, "new"), "table_full");
  EXPECT_EQ(throttles.snapshot().holding_back, 1);
  EXPECT_LT(throttles.at("sick")->snapshot().pass_rate, 0.5);
  advance_to(1h);
  EXPECT_EQ(call_for(policies, "new"), "ok");
}

TEST_P(per_key_policies, a_key_has_at_most_1024_bytes) {
  const auto policies = breakers(10);
  EXPECT_EQ(call_for(policies, std::string(1024, '\0')), "ok");
  EXPECT_EQ(call_for(policies, std::string(1025, '\0')), "key_too_long");
  EXPECT_EQ(hosts.snapshot().keys, 1);
}

}  // namespace
}  // namespace seawall::test
