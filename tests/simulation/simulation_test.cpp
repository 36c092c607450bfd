// Plays seeded scenarios on the library and on a reference model, and compares all that can be seen.
//
//     SEAWALL_SCENARIOS=1000000 SEAWALL_FIRST_SEED=1 simulation_test
#include <gtest/gtest.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>

#include "simulation/coverage.hpp"
#include "simulation/describe.hpp"

namespace simulation {
namespace {

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* const given = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread
  if (given == nullptr) return otherwise;
  const std::string_view text = given;
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  EXPECT_TRUE(error == std::errc() && *end == '\0') << name << " must be a whole number";
  return value;
}

/// The stacks, what both sides agree on from `context` entries back, and the first difference.
std::string report(const scenario& plan, const trace& actual, const trace& expected, std::ptrdiff_t context) {
  std::ostringstream text;
  text << "Seed " << plan.seed << " departs from the model. To replay it, with its whole trace:\n"
       << "  SEAWALL_FIRST_SEED=" << plan.seed << " SEAWALL_SCENARIOS=1 simulation_test";
  printer print(text);
  print.stacks(plan);
  const auto [got, wanted] = std::mismatch(actual.begin(), actual.end(), expected.begin(), expected.end());
  for (auto agreed = got - std::min(got - actual.begin(), context); agreed != got; ++agreed) {
    print.line("        ", plan, *agreed);
  }
  if (got != actual.end()) print.line("library:", plan, *got);
  if (wanted != expected.end()) print.line("model:  ", plan, *wanted);
  return text.str();
}

class Simulation : public testing::TestWithParam<driver> {};

TEST_P(Simulation, AgreesWithTheModel) {
  const std::uint64_t first = setting("SEAWALL_FIRST_SEED", 1);
  const std::uint64_t count = setting("SEAWALL_SCENARIOS", 10'000);
  int failures = 0;
  for (std::uint64_t done = 0; done < count && failures < 3; ++done) {
    const scenario plan = generate(first + done);
    const trace actual = play(plan, GetParam());
    const trace expected = predict(plan, actual);
    if (actual == expected) continue;
    ++failures;
    ADD_FAILURE() << report(plan, actual, expected, count == 1 ? std::ssize(actual) : 20);
  }
}

TEST_P(Simulation, ASeedReplaysExactly) {
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    ASSERT_TRUE(play(generate(seed), GetParam()) == play(generate(seed), GetParam())) << "seed " << seed;
  }
}

TEST_P(Simulation, ReachesEveryCodeReasonEventAndTransition) {
  coverage reached;
  for (std::uint64_t seed = 1; seed <= 500; ++seed) reached.add(play(generate(seed), GetParam()));
  EXPECT_EQ(reached.gaps(), "");
}

INSTANTIATE_TEST_SUITE_P(Blocking, Simulation, testing::Values(driver::blocking));
INSTANTIATE_TEST_SUITE_P(Async, Simulation, testing::Values(driver::async));

}  // namespace
}  // namespace simulation
