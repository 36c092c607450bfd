// Expectations that the tests of several tables share.
#pragma once

#include <functional>
#include <string>

#include "fixture.hpp"

namespace durable {

/// The text of the `Error` that `action` throws.
template <class Error = std::invalid_argument>
std::string thrown_by(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// `table` is the only one at `address`, and has rows.
inline void expect_newer_version_refused(const std::string& address, const std::string& table,
                                         const std::function<void()>& open) {
  user_connection database(address);
  database.run("UPDATE seawall_schema SET version = 2");
  const auto rows = database.run("SELECT count(*) FROM " + table);
  EXPECT_EQ(store_error_of(open).code(), seawall::store_errc::newer_schema);
  EXPECT_THAT(database.run("SELECT version FROM seawall_schema"), testing::ElementsAre("2"));
  EXPECT_EQ(database.run("SELECT count(*) FROM " + table), rows);
}

}  // namespace durable
