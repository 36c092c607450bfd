// A store in a PostgreSQL database, which many machines can share. Link `seawall::postgres`.
//
//     const seawall::store store = seawall::postgres_store("host=db dbname=alerts");
//     seawall::redelivery_queue alerts(store, {.max_attempts = 5});
#pragma once

#include <libpq-fe.h>

#include <chrono>
#include <memory>
#include <string>

#include "seawall/adapters/postgres/database.hpp"
#include "seawall/adapters/postgres/session.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/durable/all.hpp"

namespace seawall {

struct postgres_options {
  /// In real time, for each of: a free connection, connecting, and one statement with its wait for locks.
  any_duration timeout = std::chrono::seconds(10);

  /// They are opened as threads need them.
  int max_connections = 4;

  /// For tests. Without one, stored times are the server's, so its clients' clocks need not agree.
  std::shared_ptr<seawall::clock> clock{};

  /// Where the tables are, whatever `search_path` says. It is created if need be. Up to 63 bytes, and its
  /// case counts. If it is empty, tables are looked for along `search_path`, and created in its first schema.
  std::string schema{};
};

/// `address` is a libpq connection string or URI. Of the servers that it names, the store uses the primary.
/// Throws `store_error` if it cannot connect now. Later, it reconnects by itself.
[[nodiscard]] inline store postgres_store(const std::string& address, const postgres_options& options = {}) {
  detail::check_between<duration>("postgres_store.timeout", options.timeout, std::chrono::milliseconds(1),
                                  std::chrono::hours(24));
  detail::check_between("postgres_store.max_connections", options.max_connections, 1,
                        detail::most_postgres_connections);
  if (address.find('\0') != std::string::npos) {
    detail::bad_option("postgres_store.address", "a string with a null", "a libpq connection string");
  }
  // The server would cut a longer name short, and two tenants could then share it.
  detail::check_size("postgres_store.schema", options.schema, 0, 63);
  if (options.schema.find('\0') != std::string::npos) {
    detail::bad_option("postgres_store.schema", "a string with a null", "the name of a schema");
  }
  return detail::store_access::make(
      std::make_shared<detail::postgres_database>(address, options.timeout, options.max_connections),
      options.clock, options.schema);
}

/// The transaction that is open on `connection`. The connection's own timeouts apply.
[[nodiscard]] inline open_transaction in_transaction(PGconn* connection) {
  detail::check_not_null("in_transaction.connection", connection != nullptr);
  return detail::store_access::make(
      std::make_shared<detail::postgres_session>(connection, duration::max(), std::chrono::seconds(1)));
}

}  // namespace seawall
