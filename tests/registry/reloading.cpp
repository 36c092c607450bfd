// What a reload changes, what it keeps, and what it refuses.

#include "registry/fixture.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(reloading, registry_fixture);

TEST_P(reloading, a_configured_pipeline_acts_as_the_same_one_built_in_code) {
  const script plan{fails(), fails().after(3s), fails(), succeeds()};
  const auto in_code =
      builder().timeout(20s).retry(attempts(9)).circuit_breaker(two_strikes).bulkhead().timeout(2s).build();
  const std::string ended = ending(try_call(in_code, plan));
  const std::string told = trace();
  const times started = starts;
  EXPECT_EQ(ended, "circuit_open");

  restart();
  load({timeout_options{20s}, attempts(9), two_strikes, bulkhead_options{}, timeout_options{2s}});
  EXPECT_EQ(call_that(plan), ended);
  EXPECT_EQ(trace(), told);
  EXPECT_EQ(starts, started);
}

TEST_P(reloading, a_handle_follows_and_a_call_in_flight_finishes_on_what_it_started_with) {
  load({attempts(4)});
  clock->call_after(1500ms, [&] { load({timeout_options{1ms}, attempts(2)}); });
  EXPECT_EQ(try_call(*handle, fails()).attempts(), 4);
  EXPECT_EQ(call_that(succeeds().after(1s)), "timed_out");
  load({});
  EXPECT_EQ(try_call(*handle, fails()).attempts(), 1);
}

TEST_P(reloading, an_open_breaker_stays_open_and_a_drained_limiter_drained) {
  load({two_an_hour, two_strikes});
  EXPECT_EQ(repeat(5, *handle, fails()), 2);
  load({two_an_hour, two_strikes});
  EXPECT_EQ(call_that(succeeds()), "rate_limited");
  load({attempts(1), circuit_breaker_options{.open_for = 1min}, bulkhead_options{}, two_an_hour});
  EXPECT_EQ(try_call(*handle, succeeds()).rejection(), (rejection{errc::circuit_open, 1min}));
  clock->advance(1min);
  EXPECT_EQ(call_that(succeeds()), "rate_limited");
}

TEST_P(reloading, of_an_unchanged_configuration_changes_no_call) {
  const circuit_breaker_options breaker{.trip = failure_rate{.threshold = 0.7, .window = last_calls{6}},
                                        .open_for = 200ms,
                                        .growth = open_time_growth{}};
  const configuration config =
      only({cache_options{.ttl = 500ms}, timeout_options{5s},
            policy_config(retry_options{}).with_budget(retry_budget_options{.min_per_second = 1}),
            throttle_options{.ratio = 1.1, .free_calls = 2},
            failover_options{.circuit_breaker = breaker, .round_robin = true},
            policy_config::per_key<circuit_breaker>(breaker), rate_limit_options{.permits = 9, .burst = 3},
            adaptive_limit_options{.min_calls = 5}, bulkhead_options{},
            adaptive_timeout_options{.percentile = 0.5},
            fault_options{.error_rate = 0.5, .latency_rate = 0.3, .latency = 20ms, .seed = 7}});
  const auto history = [&](bool reloads, const std::optional<metrics>& counts) {
    advance_to(1h);
    restart();
    const registry own(config, {.clock = clock, .metrics = counts});
    const any_pipeline<reply> policies = own.get<reply>(builder().seed(1), {.endpoints = 2});
    std::string told;
    for (int call = 0; call < 150; ++call) {
      if (reloads) own.reload(config);
      const call_options options{.deadline = call % 7 == 6 ? clock->now() + 25ms : time_point::max(),
                                 .cache_key = std::to_string(call % 5)};
      told += ending(try_call(policies, succeeds().after(call % 7 == 6 ? 40ms : 10ms), options)) + ' ';
      told += to_string(own.list()[0]);
      clock->advance(100ms);
    }
    return std::pair(told + trace(), starts);
  };
  const auto undisturbed = history(false, std::nullopt);
  EXPECT_GT(count_of(event_kind::retry_scheduled), 5);
  EXPECT_TRUE(history(true, std::nullopt) == undisturbed);
  EXPECT_TRUE(history(true, metrics()) == undisturbed);
}

TEST_P(reloading, keeps_what_a_watched_pipeline_has_learnt_of_a_fair_time) {
  const configuration config = only({two_strikes});
  const registry watched(config, {.clock = clock, .metrics = metrics()});
  const any_pipeline<reply> policies = watched.get(builder());
  (void)try_call(policies, succeeds().after(10ms), {.deadline = clock->now() + 1s});
  watched.reload(config);
  for (int call = 0; call < 2; ++call)
    (void)try_call(policies, fails().after(1h).or_when_stopped(), {.deadline = clock->now() + 100ms});
  EXPECT_EQ(watched.find<circuit_breaker>("test")->state(), circuit_state::open);
}

TEST_P(reloading, an_injectors_switch_and_sequence_stay_until_their_own_options_change) {
  fault_options faults{.error_rate = 0.5, .seed = 1};
  const auto pattern = [&](int calls) {
    std::string seen;
    for (int call = 0; call < calls; ++call) {
      load({faults});
      seen += call_that(succeeds()) == "ok" ? '.' : 'x';
    }
    return seen;
  };
  const std::string first = pattern(20);
  EXPECT_TRUE(first.find('.') != std::string::npos && first.find('x') != std::string::npos) << first;
  faults.seed = 2;
  EXPECT_NE(pattern(20), first);
  faults.seed = 1;
  EXPECT_EQ(pattern(20), first);

  const fault_injector<> injector = pipelines.find<fault_injector<>>("test").value();
  injector.disable();
  faults.error_rate = 1;
  EXPECT_EQ(pattern(2), "..");
  faults.enabled = false;
  load({faults});
  injector.reconfigure({.error_rate = 1});  // lasts until the next reload
  EXPECT_EQ(pattern(2), "..");
  faults.enabled = true;
  EXPECT_EQ(pattern(2), "xx");
}

TEST_P(reloading, a_call_from_before_a_reload_holds_its_permit_after_it) {
  load({bulkhead_options{5}});
  held_call inside = hold(*handle);
  load({attempts(1), bulkhead_options{1}});
  EXPECT_EQ(call_that(succeeds()), "bulkhead_full");
  inside.finish();
  EXPECT_EQ(call_that(succeeds()), "ok");
}

TEST_P(reloading, a_policy_that_is_removed_and_added_again_starts_afresh) {
  load({two_strikes});
  repeat(2, *handle, fails());
  load({});
  load({two_strikes});
  EXPECT_EQ(call_that(succeeds()), "ok");
}

TEST_P(reloading, two_of_a_kind_are_told_apart_by_their_order) {
  const rate_limit_options nine{.permits = 1, .burst = 9};
  load({nine, two_an_hour});
  call_that(succeeds());
  load({attempts(1), nine, bulkhead_options{}, nine});
  EXPECT_EQ(pipelines.list()[0].policies[1].state.at("available"), "8");
  EXPECT_EQ(pipelines.list()[0].policies[3].state.at("available"), "1");
}

TEST_P(reloading, pipelines_share_a_policy_by_its_name) {
  configuration config{
      .pipelines = {{"reads", {use_shared{"db"}}}, {"writes", {attempts(1), use_shared{"DB"}}}},
      .shared = {{"db", two_strikes}}};
  pipelines.reload(config);
  const any_pipeline<reply> reads = pipelines.get("reads");
  const any_pipeline<reply> writes = pipelines.get("Writes");
  EXPECT_EQ(repeat(1, reads, fails()) + repeat(1, writes, fails()), 2);
  config.pipelines["test"] = {use_shared{"db"}};
  config.pipelines["reads"] = {two_strikes};
  pipelines.reload(config);
  EXPECT_EQ(ending(try_call(pipelines.get<reply>("test"), succeeds())), "circuit_open");
  EXPECT_EQ(ending(try_call(reads, succeeds())), "ok") << "a pipeline's own breaker is another";

  config.shared.at("db") = bulkhead_options{};
  pipelines.reload(config);
  EXPECT_EQ(ending(try_call(writes, succeeds())), "ok");
}

TEST_P(reloading, a_spent_budget_stays_spent_whether_shared_or_a_retrys_own) {
  const retry_budget_options one_a_second{.ratio = 0, .min_per_second = 1};
  const policy_config at_once = retry_options{.backoff = constant(0s)};
  const configuration config{
      .pipelines = {{"a", {at_once.with_budget(use_shared{"z"})}},
                    {"b", {use_shared{"retry"}}},
                    {"own", {at_once.with_budget(one_a_second)}}},
      .shared = {{"retry", at_once.with_budget(use_shared{"z"})}, {"z", one_a_second}}};
  std::vector<int> made;
  for (const char* name : {"a", "b", "own", "own", "a"}) {
    pipelines.reload(config);
    made.push_back(try_call(pipelines.get<reply>(name), fails()).attempts());
  }
  EXPECT_EQ(made, (std::vector{2, 1, 2, 1, 1}));
}

TEST_P(reloading, a_pipeline_can_be_removed_only_when_it_has_no_handle) {
  load({});
  expect_refused({}, "pipelines.test is missing, and the code uses it");
  handle.reset();
  pipelines.reload({});
  EXPECT_EQ(listing(), "");
  expect_config_error([&] { (void)pipelines.get("test"); },
                      "pipelines.test is missing, and the code uses it");
}

TEST_P(reloading, is_all_or_nothing) {
  load({bulkhead_options{3}});
  const std::string before = listing();
  const auto refused = [&](policy_list last, const std::string& message) {
    expect_refused(
        {.pipelines = {{"new", {}}, {"test", {bulkhead_options{9}, attempts(2)}}, {"z", std::move(last)}},
         .shared = {{"budget", retry_budget_options{}}, {"db", two_strikes}}},
        message);
  };
  refused({attempts(0)}, "pipelines.z[0].retry.max_attempts is 0; allowed: 1 or more");
  refused({attempts(1), circuit_breaker_options{.trip = consecutive_failures{0}}},
          "pipelines.z[1].circuit_breaker.trip.consecutive_failures is 0; allowed: 1 or more");
  refused({use_shared{"bd"}}, "pipelines.z[0].use is \"bd\", and nothing in shared has that name");
  refused({use_shared{"db"}, use_shared{"db"}},
          "pipelines.z[1].use is \"db\", which this pipeline has used already");
  refused({use_shared{"budget"}},
          "pipelines.z[0] is a retry_budget, which is no policy; give it as the budget of a retry");
  refused({policy_config(attempts(1)).with_budget(use_shared{"db"})},
          "pipelines.z[0].retry.budget is a circuit_breaker; expected a retry_budget");
  refused({policy_config(two_strikes).with_budget(use_shared{"budget"})},
          "pipelines.z[0].circuit_breaker takes no budget");
  refused(policy_list(33, attempts(1)), "pipelines.z has 33 policies; allowed: at most 32");
  expect_refused({.pipelines = {{"TEST", {}}, {"test", {}}}},
                 "pipelines.test is a duplicate key; letter case is ignored");
  expect_refused({.shared = {{"a", use_shared{"a"}}}}, "shared.a must be a policy, not the name of one");
  // This one is found last, when the new policies have been made.
  expect_refused(only({bulkhead_options{9}, thread_pool_options{1}}),
                 "pipelines.test[1].thread_pool would let operations outlive their calls; the code must ask "
                 "for {.thread_pool = true}");
  EXPECT_EQ(listing(), before);
  EXPECT_EQ(try_call(*handle, fails()).attempts(), 1);
}

TEST_P(reloading, the_longest_pipeline_has_room_for_every_layer) {
  policy_list policies(31, adaptive_timeout_options{});
  policies.emplace_back(attempts(2));
  load(policies);
  EXPECT_EQ(call_that({fails(), succeeds()}), "ok");
}

TEST_P(reloading, operators_can_list_pipelines_and_force_a_breaker_by_name) {
  const configuration config{
      .pipelines = {{"test", {timeout_options{1s}, use_shared{"db"}, bulkhead_options{8}}},
                    {"other", {two_strikes}}},
      .shared = {{"db", two_strikes}}};
  pipelines.reload(config);
  handle = pipelines.get("test");
  repeat(2, *handle, fails());
  clock->advance(2500ms + 1ns);
  pipelines.find<circuit_breaker>("other")->force_open();
  pipelines.reload(config);
  EXPECT_EQ(listing(),
            "other\n"
            "  circuit_breaker calls=0 failures=0 forced=true retry_after=0s state=open\n"
            "test\n"
            "  timeout\n"
            "  circuit_breaker (db) calls=0 failures=0 forced=false retry_after=7499ms state=open\n"
            "  bulkhead in_use=0 max_concurrent=8 queued=0\n");
  pipelines.find<circuit_breaker>("db")->reset();
  EXPECT_EQ(call_that(succeeds()), "ok");
  EXPECT_FALSE(pipelines.find<circuit_breaker>("nothing"));
  EXPECT_FALSE(pipelines.find<rate_limiter>("test"));
}

}  // namespace
}  // namespace seawall::test
