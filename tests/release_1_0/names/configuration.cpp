// A configuration file with every key, as a program sees it. tests/registry compares each value that is read.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <seawall/adapters/json.hpp>
#include <seawall/testing.hpp>

#include "checks.hpp"

namespace release_1_0 {

class configuration_file : public testing::Test {
 protected:
  const std::shared_ptr<manual_clock> time = std::make_shared<manual_clock>();
  const registry pipelines{read_json_config(SUITE "/stored/configuration.json"), {.clock = time}};
};

TEST_F(configuration_file, has_all_its_policies_in_their_order) {
  std::string listed;
  for (const pipeline_status& one : pipelines.list()) {
    listed += one.name + ':';
    for (const policy_status& each : one.policies) listed += ' ' + each.kind;
    listed += '\n';
  }
  EXPECT_EQ(
      listed,
      "backoffs: retry retry retry retry retry retry retry retry retry\n"
      "empty:\n"
      "everything: cache timeout retry hedge circuit_breaker failover throttle rate_limit adaptive_limit "
      "bulkhead adaptive_timeout thread_pool inject_faults\n"
      "keyed: per_key per_key per_key per_key per_key\n"
      "plain: timeout retry circuit_breaker\n");
}

TEST_F(configuration_file, serves_calls_with_its_own_options_its_defaults_and_what_it_shares) {
  const auto everything =
      pipelines.get<int>("everything", {.thread_pool = true, .hedge = true, .endpoints = 3});
  EXPECT_EQ(everything.call(operation_of_nothing, {.idempotent = false}), 1);
  EXPECT_EQ(pipelines.get<int>("keyed").call(operation_of_nothing), 1);
  EXPECT_EQ(pipelines.find<cache<int>>("everything").value().snapshot().max_entries, 10);
  EXPECT_EQ(pipelines.find<bulkhead>("everything").value().snapshot().max_queued, 17);
  EXPECT_EQ(pipelines.find<per_key<bulkhead>>("keyed").value().snapshot().max_keys, 50);
  EXPECT_EQ(pipelines.find<retry_budget>("budget").value().snapshot().available, 7);

  const any_pipeline<int> plain = pipelines.get<int>("plain");
  const auto failing = [](context& ctx) {
    ctx.report(verdict::transient());
    return 0;
  };
  for (int call = 0; call < 2; ++call)
    EXPECT_EQ(plain.try_call(failing).why_stopped(), stop_reason::deadline);
  EXPECT_EQ(plain.try_call(failing).rejection(), (rejection{errc::circuit_open, 30s}));
  EXPECT_EQ(pipelines.find<circuit_breaker>("database").value().state(), circuit_state::open);
}

}  // namespace release_1_0
