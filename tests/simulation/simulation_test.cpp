// Plays seeded scenarios on the library and on a reference model, and compares all that can be seen. Then
// plays crowds (crowd/crowd.hpp), one for every ten scenarios, on the policies that the model does not have,
// and services (harm/harm.hpp), one for every forty.
//
//     SEAWALL_SCENARIOS=1000000 SEAWALL_FIRST_SEED=1 simulation_test
#include <gtest/gtest.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <sstream>
#include <string>
#include <string_view>

#include "simulation/coverage.hpp"
#include "simulation/crowd/crowd.hpp"
#include "simulation/describe.hpp"
#include "simulation/harm/harm.hpp"
#include "simulation/last_words.hpp"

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
  text << "The library departs from the model. A replay shows the whole trace.";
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

std::uint64_t scenario_count() {
  return setting("SEAWALL_SCENARIOS", 10'000);
}

/// `trouble` plays a seed, and says what went wrong, if anything.
void for_seeds(std::uint64_t first, std::uint64_t count,
               const std::function<std::string(std::uint64_t)>& trouble) {
  int failures = 0;
  for (std::uint64_t seed = first; seed - first < count && failures < 3; ++seed) {
    const last_words playing(seed);
    const std::string text = trouble(seed);
    if (text.empty()) continue;
    ++failures;
    ADD_FAILURE() << "To replay it: SEAWALL_FIRST_SEED=" << seed << " SEAWALL_SCENARIOS=1 simulation_test\n"
                  << text;
  }
}

/// Plays one in `share` of the scenarios that were asked for, and one at least.
void for_asked_seeds(std::uint64_t share, const std::function<std::string(std::uint64_t)>& trouble) {
  for_seeds(setting("SEAWALL_FIRST_SEED", 1), (scenario_count() + share - 1) / share, trouble);
}

class Simulation : public testing::TestWithParam<driver> {};

TEST_P(Simulation, AgreesWithTheModel) {
  for_asked_seeds(1, [](std::uint64_t seed) {
    const scenario plan = generate(seed);
    const trace actual = play(plan, GetParam());
    const trace expected = predict(plan, actual);
    if (actual == expected) return std::string();
    return report(plan, actual, expected, scenario_count() == 1 ? std::ssize(actual) : 20);
  });
}

TEST_P(Simulation, ASeedReplaysExactly) {
  for_seeds(1, 100, [](std::uint64_t seed) {
    return play(generate(seed), GetParam()) == play(generate(seed), GetParam()) ? ""
                                                                                : "It plays in two ways.";
  });
}

TEST_P(Simulation, ReachesEveryCodeReasonEventAndTransition) {
  coverage reached;
  for_seeds(1, 500, [&](std::uint64_t seed) {
    reached.add(play(generate(seed), GetParam()));
    if (seed <= 60) reached.add(crowd::play(seed));
    return "";
  });
  EXPECT_EQ(reached.gaps(), "");
}

void expect_no_harm(harm::rule kept, driver kind) {
  int chances = 0;
  for_asked_seeds(40, [&](std::uint64_t seed) {
    const harm::findings found = harm::play(kept, seed, kind == driver::blocking);
    chances += found.chances;
    return found.broken;
  });
  EXPECT_GE(chances, static_cast<int>(scenario_count() / 40)) << "The rule has hardly been at stake.";
}

TEST_P(Simulation, NoEffectIsRepeatedOrHidden) {
  expect_no_harm(harm::rule::effects, GetParam());
}

TEST_P(Simulation, NoPatientCallerIsRefusedAHealthyDependency) {
  expect_no_harm(harm::rule::blame, GetParam());
}

TEST_P(Simulation, NoEndpointIsAskedTwiceInARoundOrTooSoon) {
  expect_no_harm(harm::rule::endpoints, GetParam());
}

TEST(Crowds, KeepEveryRule) {
  for_asked_seeds(10, [](std::uint64_t seed) { return crowd::play(seed).broken; });
}

TEST(Crowds, FareAlikeUnderBothDrivers) {
  for_asked_seeds(100, [](std::uint64_t seed) {
    const crowd::findings async = crowd::play_in_turn(seed, false);
    const std::string blocking = crowd::play_in_turn(seed, true).history;
    if (!async.broken.empty() || async.history == blocking) return async.broken;
    const auto differs =
        std::mismatch(blocking.begin(), blocking.end(), async.history.begin(), async.history.end());
    const std::size_t from =
        blocking.rfind("call ", static_cast<std::size_t>(differs.first - blocking.begin()));
    const auto one_call = [&](const std::string& all) {
      return all.substr(from, all.find("\ncall ", from) - from);
    };
    return "blocking " + one_call(blocking) + "\nasync " + one_call(async.history);
  });
}

TEST(SimulationDeathTest, ACrashNamesItsSeed) {
  for (const int number : {SIGABRT, SIGSEGV}) {
    const auto crash = [&](std::uint64_t seed) {
      return seed == 42 && std::raise(number) == 0 ? "survived" : "";
    };
    EXPECT_DEATH(for_seeds(40, 5, crash), "Crashed.* SEAWALL_FIRST_SEED=42 ");
  }
}

INSTANTIATE_TEST_SUITE_P(Blocking, Simulation, testing::Values(driver::blocking));
INSTANTIATE_TEST_SUITE_P(Async, Simulation, testing::Values(driver::async));

}  // namespace
}  // namespace simulation
