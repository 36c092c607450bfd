// A database that keeps durable state. `sqlite_store` and `postgres_store` open one.
//
// A store is a handle: copies share its connections, and it is thread-safe. Open it after a fork, not before.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "seawall/core/clock.hpp"
#include "seawall/core/real_clock.hpp"
#include "seawall/durable/store_error.hpp"
#include "seawall/durable/wait_limit.hpp"

namespace seawall {
namespace detail {
class sql_database;
class sql_session;
struct store_access;
}  // namespace detail

class store {
 private:
  friend detail::store_access;

  store(std::shared_ptr<detail::sql_database> database, std::shared_ptr<clock> source,
        std::string schema) noexcept
      : database_(std::move(database)), clock_(std::move(source)), schema_(std::move(schema)) {}

  std::shared_ptr<detail::sql_database> database_;
  std::shared_ptr<clock> clock_;  ///< null for the database's own
  std::string schema_;
  detail::caller_limit limit_;
};

/// A transaction that the user has begun, on their own connection to a store's database: `in_transaction`
/// makes one. What is written through it is committed or rolled back with the user's own SQL. It must not
/// outlive the connection, and belongs to the thread that is using that.
class open_transaction {
 private:
  friend detail::store_access;

  explicit open_transaction(std::shared_ptr<detail::sql_session> session) noexcept
      : session_(std::move(session)) {}

  std::shared_ptr<detail::sql_session> session_;
};

namespace detail {

struct store_access {
  static store make(std::shared_ptr<sql_database> database, std::shared_ptr<clock> source,
                    std::string schema = {}) noexcept {
    return {std::move(database), std::move(source), std::move(schema)};
  }
  static open_transaction make(std::shared_ptr<sql_session> session) noexcept {
    return open_transaction(std::move(session));
  }

  static sql_database& database(const store& where) noexcept { return *where.database_; }
  static sql_session& session(const open_transaction& open) noexcept { return *open.session_; }
  static const clock* given_clock(const store& where) noexcept { return where.clock_.get(); }
  static std::string_view schema(const store& where) noexcept { return where.schema_; }
  static const caller_limit& limit(const store& where) noexcept { return where.limit_; }

  /// For waits and other times that are not stored.
  static std::shared_ptr<clock> local_clock(const store& where) {
    return where.clock_ ? where.clock_ : real_clock();
  }

  /// The same store, for a caller who waits only so long.
  static store within(store where, wait_limit limit) {
    where.limit_ = caller_limit(std::move(limit), local_clock(where));
    return where;
  }

  static store without_limit(store where) {
    where.limit_ = {};
    return where;
  }
};

}  // namespace detail
}  // namespace seawall
