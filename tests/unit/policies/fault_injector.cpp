// A fault injector's options, and the types of result that it serves.

#include <limits>

#include <thread>

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

using fault_injectors = unit;

template <class Injected, class R>
constexpr bool injects = detail::call_fits<R, void, detail::state_of<fault_injector<Injected>>>;

static_assert(injects<const char*, std::string> && injects<int, const int&> && injects<void, void>);
static_assert(!injects<int, std::string> && !injects<int, void> && !injects<int, int&>);
static_assert(!injects<const char*, const std::string&>, "it would dangle");

TEST_F(fault_injectors, convert_their_result_and_need_none_for_other_faults) {
  const fault_injector texts({.result_rate = 1}, "injected");
  EXPECT_EQ(builder().with(texts).build().call([] { return std::string("real"); }), "injected");

  const fault_injector errors({.error_rate = 1});
  EXPECT_FALSE(builder().with(errors).build().try_call([] {}).ok());
}

TEST_F(fault_injectors, can_be_configured_while_calls_run) {
  const fault_injector errors({.error_rate = 1});
  const auto policies = builder().with(errors).build();
  const std::jthread operator_thread = in_thread([&] {
    for (int round = 0; round < 500; ++round)
      errors.reconfigure({.error_rate = 1.0 * (round % 2), .seed = 1});
  });
  int failed = 0;
  for (int call = 0; call < 500; ++call) failed += policies.try_call([] {}).ok() ? 0 : 1;
  EXPECT_EQ(errors.snapshot().errors, failed);
}

TEST_F(fault_injectors, refuse_bad_options_and_keep_the_old_ones) {
  const fault_injector faults({.enabled = false});
  const auto refused = [&](const fault_options& options, const std::string& message) {
    expect_raises([&] { faults.reconfigure(options); }, "seawall: inject_faults." + message);
  };
  refused({.error_rate = std::numeric_limits<double>::quiet_NaN()}, "error_rate is nan; allowed: 0 to 1");
  refused({.result_rate = -1}, "result_rate is -1; allowed: 0 to 1");
  refused({.result_rate = 0.5}, "result_rate is 0.5; allowed: 0, as the injector has no result");
  refused({.error_rate = 0.75, .result_rate = 0.5}, "error_rate + result_rate is 1.25; allowed: 0 to 1");
  refused({.latency_rate = 2}, "latency_rate is 2; allowed: 0 to 1");
  refused({.latency_rate = 0.5}, "latency is 0s; allowed: 1ns or more");
  refused({.latency = 2s, .max_latency = 1s}, "max_latency is 1s; allowed: 2s or more");
  EXPECT_FALSE(faults.snapshot().enabled);
}

TEST(fault_injector_threads, every_hung_call_ends_when_cancellations_race_with_the_switch) {
  const fault_injector faults({.latency_rate = 1, .latency = std::chrono::hours::max()});
  const auto policies = pipeline_builder("test").with(faults).build();
  for (std::int64_t round = 1; round <= 50; ++round) {
    faults.enable();
    std::jthread cancelled(
        [&](const std::stop_token& stop) { (void)policies.try_call(succeeding, {.stop = stop}); });
    const std::jthread patient([&] { EXPECT_TRUE(policies.try_call(succeeding).ok()); });
    while (faults.snapshot().delays < 2 * round) std::this_thread::yield();
    const std::jthread switching([&] { faults.disable(); });
    cancelled.request_stop();
  }
}

}  // namespace
}  // namespace seawall::test
