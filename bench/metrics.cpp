// What metrics add to a healthy call.
#include <seawall/metrics.hpp>

#include "harness.hpp"
#include "stacks.hpp"

namespace {

template <class Pipeline>
void add_calls(const bench::workload& spec, const Pipeline& policies) {
  bench::add(spec, [policies](int input) { return policies.call([&] { return bench::work(input); }); });
}

/// One clock read and two mutex locks more than `plain`, at one thread and at two.
bench::workload watched(const char* name, const char* plain) {
  return {.name = name, .allowance = bench::allowance{.above = plain, .clock_reads = 1, .mutex_locks = 2}};
}

}  // namespace

void bench::add_metrics() {
  constexpr const char* breaker = "retry + breaker";
  const auto policies = seawall::pipeline_builder("bench").retry().circuit_breaker();
  add_calls({breaker}, policies.build());
  add_calls(watched("that with metrics", breaker), seawall::metrics().watch(policies.build()));
  add_calls(watched("five policies with metrics", "the same + timeout"),
            seawall::metrics().watch(make_five_policies()));
}
