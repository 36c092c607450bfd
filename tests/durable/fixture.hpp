// Runs a test against every kind of store, each time on an empty database:
//
//     OVER_STORES(leases);
//     TEST_P(leases, tokens_rise) { ... open() ... }
#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <optional>
#include <string>

#include "databases.hpp"
#include "seawall/testing.hpp"

namespace durable {

class over_stores : public testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] const std::string& address() const { return address_; }

  /// Each call makes new connections to the same database, as another process would. All use `clock`.
  [[nodiscard]] seawall::store open() const { return open_store(address_, clock); }

  const std::shared_ptr<seawall::manual_clock> clock = std::make_shared<seawall::manual_clock>();
  const scratch_directory scratch;

 private:
  const std::string address_ = new_database(GetParam(), scratch);
};

/// The `store_error` that `action` throws.
template <class Action>
seawall::store_error store_error_of(Action action) {
  try {
    action();
  } catch (const seawall::store_error& error) {
    return error;
  }
  throw std::logic_error("no store_error was thrown");
}

inline std::vector<std::string> store_kinds() {
#ifdef INITDB
  return {"sqlite", "postgres"};
#else
  return {"sqlite"};
#endif
}

inline std::string kind_name(const testing::TestParamInfo<std::string>& kind) {
  return kind.param;
}

}  // namespace durable

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define OVER_STORES(suite)            \
  using suite = durable::over_stores; \
  INSTANTIATE_TEST_SUITE_P(on, suite, testing::ValuesIn(durable::store_kinds()), durable::kind_name)
// NOLINTEND(bugprone-macro-parentheses)
