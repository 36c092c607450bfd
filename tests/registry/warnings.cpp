// Settings that load and look wrong get a warning, and sensible ones get none.

#include <gmock/gmock.h>

#include "registry/fixture.hpp"
#include "seawall/adapters/json.hpp"

namespace seawall::test {
namespace {

using warning_lines = std::vector<std::string>;

/// `rest` has more members of the file. With apostrophes for quotation marks.
configuration file_with(const std::string& policies, const std::string& rest = "") {
  std::string text = "{'version': 1, " + rest + " 'pipelines': {'p': [" + policies + "]}}";
  std::replace(text.begin(), text.end(), '\'', '"');
  return parse_json_config(text);
}

warning_lines warnings_of(const configuration& config) {
  warning_lines all;
  for (const config_warning& one : config.warnings()) all.push_back(one.path + " | " + one.problem);
  return all;
}

TEST(warnings, name_the_place_and_the_cause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{'retry': {'budget': {'ratio': 20}}}",
       "[0].retry.budget.ratio | is 20 retries for each call, or 2000%; for 20%, write 0.2"},
      {"{'hedge': {'budget': {'ratio': 1.5}}}",
       "[0].hedge.budget.ratio | is 1.5 retries for each call, or 150%; for 1.5%, write 0.015"},
      {"{'bulkhead': {'max_wait': '1s'}}",
       "[0].bulkhead.max_wait | is 1s, but max_queued is 0, so no call waits"},
      {"{'per_key': {'bulkhead': {'max_wait': '1s'}}}",
       "[0].per_key.bulkhead.max_wait | is 1s, but max_queued is 0"},
      {"{'bulkhead': {'max_queued': 5, 'max_wait': '0s'}}",
       "[0].bulkhead.max_wait | is 0s, so no call waits"},
      {"{'inject_faults': {'latency': '2s', 'error_rate': 0.1}}",
       "[0].inject_faults.latency | is 2s, but latency_rate is 0, so no call is delayed"},
      {"{'inject_faults': {'max_latency': '2s'}}",
       "[0].inject_faults.max_latency | is 2s, but latency_rate is 0"},
      {"{'timeout': '1s'}, {'retry': {}}, {'timeout': '2s'}",
       "[2].timeout | is 2s, and never passes within the timeout of 1s outside it"},
      {"{'timeout': '1s'}, {'adaptive_timeout': {'min_limit': '2s'}}",
       "[1].adaptive_timeout.min_limit | is 2s, and never"},
      {"{'adaptive_timeout': {'margin': 50}}",
       "[0].adaptive_timeout.margin | is 50 times the percentile; for 50% more, write 1.5"},
      {"{'retry': {'max_elapsed': '0s'}}", "[0].retry.max_elapsed | is 0s, so nothing is retried"},
      {"{'retry': {'max_elapsed': '1s', 'backoff': {'kind': 'equal_jitter', 'base': '4s', 'cap': '9s'}}}",
       "[0].retry.max_elapsed | is 1s, which the first backoff outlasts"},
      {"{'retry': {'max_retry_after': '0s'}}",
       "[0].retry.max_retry_after | is 0s, which the first backoff outlasts"},
      {"{'timeout': '1s'}, {'retry': {'backoff': {'kind': 'constant', 'wait': '1s'}}}",
       "[1].retry.backoff | waits too long for any retry to start within the timeout of 1s outside it"},
      {"{'timeout': '1s'}, {'hedge': {'delay': '1s'}}", "[1].hedge.delay | is 1s, so no slow call is hedged"},
      {"{'hedge': {}}, {'thread_pool': {'threads': 1}}", "[1].thread_pool.threads | is 1, so the attempts"},
      {"{'hedge': {}}, {'bulkhead': {'max_concurrent': 1}}",
       "[1].bulkhead.max_concurrent | is 1, so the attempts"},
      {"{'circuit_breaker': {'slow': {'slower_than': '2s'}}}, {'timeout': '1s'}",
       "[0].circuit_breaker.slow.slower_than | is 2s, so no call is slow and still within its timeout of 1s"},
      {"{'failover': {'circuit_breaker': {'probe_timeout': '1s'}}}, {'bulkhead': {}}, {'timeout': '2s'}",
       "[0].failover.circuit_breaker.probe_timeout | is 1s, so a probe can fail while within its timeout of "
       "2s"},
      {"{'per_key': {'circuit_breaker': {'open_for': '5min', 'growth': {}}}}",
       "[0].per_key.circuit_breaker.growth.cap | is 300s, as open_for is"},
      {"{'throttle': {'ratio': 200}}",
       "[0].throttle.ratio | is 200 calls for each one accepted; for 200%, write 2"},
      {"{'per_key': {'throttle': {'min_pass_rate': 1}}}",
       "[0].per_key.throttle.min_pass_rate | is 1, so no call is shed; for 1%, write 0.01"},
  };
  for (const auto& [policies, warning] : cases) {
    EXPECT_THAT(warnings_of(file_with(policies)),
                ::testing::ElementsAre(::testing::StartsWith("pipelines.p" + warning)));
  }
}

TEST(warnings, a_sensible_file_has_none) {
  for (const char* policies : {
           "{'timeout': '30s'}, {'retry': {'budget': {}}}, {'circuit_breaker': {}}, {'bulkhead': {}}, "
           "{'timeout': '10s'}",
           "{'cache': {'ttl': '0s'}}, {'hedge': {}}, {'failover': {}}, {'throttle': {}}, {'rate_limit': "
           "{'permits': 9}},"
           "{'adaptive_limit': {}}, {'adaptive_timeout': {}}, {'thread_pool': {}}, {'inject_faults': {}}",
           "{'timeout': '1s'}, {'timeout': '1s'}, {'timeout': 'unlimited'}, {'adaptive_timeout': {'margin': "
           "10}}",
           "{'timeout': '50ms'}, {'retry': {'budget': {'ratio': 1}}}, {'hedge': {'percentile': 0.95}}",
           "{'retry': {'max_attempts': 1, 'max_elapsed': '0s'}}, {'hedge': {'max_attempts': 1}}, "
           "{'thread_pool': {'threads': 1}}",
           "{'retry': {'max_retry_after': '0s', 'backoff': {'kind': 'constant', 'wait': '0s'}}}",
           "{'bulkhead': {'max_queued': 1, 'max_wait': '1s'}}, {'bulkhead': {'max_wait': '0s'}}",
           "{'inject_faults': {'latency': '1s', 'latency_rate': 0.1, 'error_rate': 1, 'enabled': false}}",
           "{'circuit_breaker': {'slow': {'slower_than': '2s'}, 'growth': {}}}, {'retry': {}}, {'timeout': "
           "'1s'}",
           "{'timeout': '10min'}, {'circuit_breaker': {}}",
       }) {
    EXPECT_EQ(warnings_of(file_with(policies)), warning_lines()) << policies;
  }
}

TEST(warnings, a_default_or_a_shared_policy_gets_one_where_it_was_written) {
  const auto starts = [](const char* text) { return ::testing::ElementsAre(::testing::StartsWith(text)); };
  EXPECT_THAT(warnings_of(file_with("{'retry': {}}, {'retry': {}}",
                                    "'defaults': {'retry': {'budget': {'ratio': 20}}},")),
              starts("defaults.retry.budget.ratio | "));
  EXPECT_THAT(
      warnings_of(file_with("{'retry': {'budget': {}}}", "'defaults': {'retry_budget': {'ratio': 20}},")),
      starts("defaults.retry_budget.ratio | "));
  EXPECT_THAT(warnings_of(file_with("{'retry': {'budget': 'B'}}, {'hedge': {'budget': 'b'}}",
                                    "'shared': {'b': {'retry_budget': {'ratio': 20}}},")),
              starts("shared.b.retry_budget.ratio | "));
  EXPECT_THAT(warnings_of(file_with("", "'shared': {'b': {'bulkhead': {'max_wait': '1s'}}},")),
              starts("shared.b.bulkhead.max_wait | "));

  const std::string waits = "'defaults': {'bulkhead': {'max_wait': '1s'}},";
  configuration config = file_with("{'bulkhead': {}}, {'bulkhead': {'max_queued': 1}}", waits);
  EXPECT_EQ(warnings_of(config), warning_lines()) << "one of the two makes use of the default";
  config.pipelines["p"].pop_back();
  EXPECT_THAT(warnings_of(config), starts("defaults.bulkhead.max_wait | "));
}

TEST(warnings, a_shared_budget_that_a_retry_has_not_been_given) {
  const std::string shared = "'shared': {'b': {'retry_budget': {}}},";
  EXPECT_EQ(warnings_of(file_with("{'retry': {}}", shared)),
            warning_lines{"shared.b | is the budget of no retry, and pipelines.p[0].retry has none"});
  EXPECT_EQ(warnings_of(file_with("{'retry': {}}, {'retry': {'budget': 'b'}}", shared)), warning_lines());
  EXPECT_EQ(warnings_of(file_with("", shared)), warning_lines());
}

TEST(warnings, a_name_that_is_not_what_it_seems) {
  EXPECT_EQ(
      warnings_of({.pipelines = {{"a ", {}}, {"b\u200b", {}}, {"c d", {}}, {"Größe “x”", {}}}}),
      (warning_lines{"pipelines.a  | has a space at the start or end of its name",
                     "pipelines.b\u200b | has in its name an invisible character (U+200B); delete it"}));
}

TEST(warnings, a_users_backoff_is_not_called_and_a_bad_configuration_is_refused) {
  const backoff users = [](int /*retry*/) {
    ADD_FAILURE() << "called";
    return 1h;
  };
  EXPECT_EQ(warnings_of(only({timeout_options{1s}, retry_options{.backoff = users}})), warning_lines());
  EXPECT_THROW((void)only({use_shared{"nothing"}}).warnings(), config_error);
}

TEST(warnings, a_registry_tells_of_each_once_the_configuration_is_in_force) {
  warning_lines heard;
  std::optional<registry> pipelines;
  const auto listener = [&](const config_warning& warning) {
    heard.push_back(to_string(warning));
    if (pipelines) {
      (void)pipelines->get("test");  // which takes the lock that a reload holds
      heard.push_back(pipelines->list()[0].policies[0].kind);
    }
    throw std::runtime_error("dropped");
  };
  pipelines = registry(only({bulkhead_options{.max_wait = 1s}}), {.on_warning = listener});
  pipelines->reload(only({bulkhead_options{}}));
  EXPECT_THROW(pipelines->reload(only({fault_options{.latency = 1s}, attempts(0)})), config_error);
  pipelines->reload(only({fault_options{.latency = 2s}}));
  EXPECT_EQ(heard,
            (warning_lines{
                "seawall: pipelines.test[0].bulkhead.max_wait is 1s, but max_queued is 0, so no call waits",
                "seawall: pipelines.test[0].inject_faults.latency is 2s, but latency_rate is 0, so no call "
                "is delayed",
                "inject_faults"}));
}

}  // namespace
}  // namespace seawall::test
