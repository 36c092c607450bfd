// Built with hidden visibility, and loaded by `dlopen`.
#include "plugin.hpp"

namespace seawall::test {
namespace {

// The host has another type of this name.
struct secret {
  int number;
};

void find_policies(const registry& policies) {
  REQUIRE(policies.find<circuit_breaker>("numbers"));
  REQUIRE(!policies.find<bulkhead>("numbers"));
  REQUIRE(policies.find<cache<int>>("numbers"));
  REQUIRE(!policies.find<cache<unsigned>>("numbers"));
  REQUIRE(!policies.find<cache<secret>>("secrets"));
}

void compare_errors(std::error_code circuit_open) {
  REQUIRE(circuit_open == errc::circuit_open && errc::circuit_open == circuit_open);
  REQUIRE(circuit_open != errc::timed_out);
  REQUIRE(std::error_code(circuit_open.value(), std::generic_category()) != errc::circuit_open);
}

void shut_down(const thread_pool& pool) {
  pool.shutdown();
}

void start_and_drop(std::optional<pooled>& policies, const job& operation, const call_options& options) {
  start_call<int>(*policies, operation, on_done([](const outcome<int>&) {}), options);
  policies.reset();
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const plugin_functions seawall_test_plugin{
    find_policies, compare_errors, shut_down, start_and_drop};

}  // namespace seawall::test
