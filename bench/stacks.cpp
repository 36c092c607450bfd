// Policies together.
#include <seawall/seawall.hpp>
#include <stop_token>

#include "harness.hpp"

using namespace std::chrono_literals;

void bench::add_stacks() {
  constexpr const char* with_timeout = "the same + timeout";
  const auto four = seawall::pipeline_builder("bench").fallback(-1).retry().circuit_breaker().bulkhead();
  const auto five = four.timeout(2s);

  add({"fallback + retry + breaker + bulkhead", target{1.0}},
      [policies = four.build()](int input) { return policies.call([&] { return work(input); }); });
  add({with_timeout, target{1.6, clock_unit}},
      [policies = five.build()](int input) { return policies.call([&] { return work(input); }); });
  add({"that through any_pipeline", target{2, mutex_unit, with_timeout}},
      [policies = seawall::any_pipeline<int>(five.build())](int input) {
        return policies.call([&] { return work(input); });
      });

  static const std::stop_source caller;
  add({"five policies, with a caller's stop token"},
      [policies = five.build(), options = seawall::call_options{.stop = caller.get_token()}](int input) {
        return policies.call([&] { return work(input); }, options);
      });
}
