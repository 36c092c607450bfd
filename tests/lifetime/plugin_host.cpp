// Objects of this program, in the hands of a plugin that shares no symbol with it.
#ifdef PLUGIN_PATH

#include <dlfcn.h>

#include <stop_token>

#include <seawall/testing.hpp>

#include "plugin.hpp"

namespace seawall::test {
namespace {

struct secret {
  float number;
};

const plugin_functions& plugin() {
  void* const library = ::dlopen(PLUGIN_PATH, RTLD_NOW);
  REQUIRE(library != nullptr);
  return *static_cast<const plugin_functions*>(::dlsym(library, "seawall_test_plugin"));
}

SCENARIO(plugin_finds_policies) {
  configuration config;
  config.pipelines["numbers"] = {cache_options{}, circuit_breaker_options{}};
  config.pipelines["secrets"] = {cache_options{}};
  const registry policies(config);
  const any_pipeline<int> numbers = policies.get<int>("numbers");
  const any_pipeline<secret> secrets = policies.get<secret>("secrets");
  REQUIRE(policies.find<cache<secret>>("secrets"));
  plugin().find_policies(policies);
}

SCENARIO(plugin_compares_errors) {
  plugin().compare_errors(errc::circuit_open);
}

// Waiting for the pool would never end, in either half.
SCENARIO(plugin_ends_pools) {
  const thread_pool pool;
  REQUIRE(with_pool(pool).call(job([pool](context&) { return plugin().shut_down(pool), 7; })) == 7);

  static progress started;
  static progress released;
  const auto time = std::make_shared<manual_clock>();
  std::optional<pooled> policies = pipeline_builder("dropped").clock(time).thread_pool({}).build();
  const job stuck = [](context&) { return started.step(), released.await(), 0; };
  plugin().start_and_drop(policies, stuck, {.deadline = time_point(1s)});
  started.await();
  time->advance(1s);
  released.step();
}

}  // namespace
}  // namespace seawall::test

#endif
