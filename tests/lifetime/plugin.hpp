// What the plugin does for its host, with the host's objects.
#pragma once

#include <optional>
#include <system_error>

#include <seawall/registry.hpp>

#include "scenario.hpp"

namespace seawall::test {

struct plugin_functions {
  /// Of a registry whose pipelines "numbers" and "secrets" have a cache, and the first a breaker too.
  void (*find_policies)(const registry& policies);
  void (*compare_errors)(std::error_code circuit_open);
  void (*shut_down)(const thread_pool& pool);

  /// Starts a call, and drops the pipeline.
  void (*start_and_drop)(std::optional<pooled>& policies, const job& operation, const call_options& options);
};

}  // namespace seawall::test
