// The behaviour fixture, with a registry on its clock.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "seawall/registry.hpp"
#include "support/behaviour.hpp"
#include "support/unit.hpp"

namespace seawall::test {

using policy_list = std::vector<policy_config>;

inline const circuit_breaker_options two_strikes{.trip = consecutive_failures{2}, .open_for = 10s};
inline const rate_limit_options two_an_hour{.permits = 2, .per = 1h, .burst = 2};

inline retry_options attempts(int count) {
  return {.max_attempts = count, .backoff = constant(1s)};
}

/// One pipeline, with the name that the fixture's builder has.
inline configuration only(policy_list policies) {
  return {.pipelines = {{"test", std::move(policies)}}};
}

inline void expect_config_error(const std::function<void()>& action, const std::string& message) {
  expect_raises<config_error>(action, "seawall: " + message);
}

class registry_fixture : public behaviour {
 protected:
  /// Loads `policies`, and gets `handle` if there is none yet.
  void load(policy_list policies, const configured_pipeline_options& options = {}) {
    pipelines.reload(only(std::move(policies)));
    if (!handle) handle = pipelines.get<reply>(builder(), options);
  }

  std::string call_that(const script& plan, const call_options& options = {}) {
    return ending(try_call(*handle, plan, options));
  }

  void expect_refused(const configuration& config, const std::string& message) {
    expect_config_error([&] { pipelines.reload(config); }, message);
  }

  [[nodiscard]] std::string listing() const {
    std::string text;
    for (const pipeline_status& pipeline : pipelines.list()) text += to_string(pipeline);
    return text;
  }

  registry pipelines{{}, {.clock = clock}};
  std::optional<any_pipeline<reply>> handle;
};

}  // namespace seawall::test
