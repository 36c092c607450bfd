// What the unit tests share: a fixture with a manual clock, and an expectation that holds with and without
// exceptions.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "seawall/seawall.hpp"
#include "seawall/testing.hpp"
#include "support/printing.hpp"
#include "support/script.hpp"
#include "support/stop_source.hpp"

namespace seawall::test {

/// Tests that are not about the operation's type use this one, so that each pipeline is compiled once.
using work = std::function<reply(context&)>;

inline const work succeeding = [](context&) { return reply{"ok"}; };
inline const work failing = [](context&) { return reply{"failed", verdict::transient()}; };

class unit : public ::testing::Test {
 protected:
  [[nodiscard]] pipeline_builder<> builder() const { return pipeline_builder("test").clock(clock); }
  [[nodiscard]] duration now() const { return clock->now().time_since_epoch(); }

  std::shared_ptr<manual_clock> clock = std::make_shared<manual_clock>();
};

/// Expects `action` to throw an `Error` that says `message`. Without exceptions, to abort with it.
template <class Error = std::invalid_argument>
void expect_raises(const std::function<void()>& action, std::string_view message) {
#ifdef __cpp_exceptions
  try {
    action();
    ADD_FAILURE() << "nothing was thrown; expected: " << message;
  } catch (const Error& error) {
    EXPECT_EQ(error.what(), message);
  }
#else
  std::string pattern;
  for (const char letter : message) {
    if (std::string_view("()[]{}+*?|^$\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(action(), pattern);
#endif
}

}  // namespace seawall::test
