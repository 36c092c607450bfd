// A store in a SQLite file, which the processes of one machine can share. Link `seawall::sqlite`.
//
//     seawall::redelivery_queue alerts(seawall::sqlite_store("alerts.db"), {.max_attempts = 5});
#pragma once

#include <sqlite3.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>

#include "seawall/adapters/sqlite/database.hpp"
#include "seawall/adapters/sqlite/session.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/durable/all.hpp"

namespace seawall {

struct sqlite_options {
  /// How long an operation waits for other writers, in real time.
  any_duration timeout = std::chrono::seconds(10);

  /// Whether a commit waits for the disk. Without that it survives a crash of the process, but the latest
  /// ones may be lost with the machine.
  bool sync = true;

  /// For tests. Without one, stored times are the system's.
  std::shared_ptr<seawall::clock> clock{};
};

/// Opens the file, or creates it, and puts it in WAL mode. It must be on a local disk. Throws `store_error`.
[[nodiscard]] inline store sqlite_store(const std::filesystem::path& path,
                                        const sqlite_options& options = {}) {
  detail::check_not_negative("sqlite_store.timeout", options.timeout);
  const std::u8string utf8 = path.u8string();
  const std::string name(utf8.begin(), utf8.end());
  // SQLite would take an empty name for a temporary file, and stop reading at a null.
  if (name.empty() || name.find('\0') != std::string::npos) {
    detail::bad_option("sqlite_store.path", "empty or holds a null", "the name of a file");
  }
  return detail::store_access::make(
      std::make_shared<detail::sqlite_database>(name, options.timeout, options.sync), options.clock);
}

/// The transaction that is open on `connection`. Begin it with `BEGIN IMMEDIATE`.
[[nodiscard]] inline open_transaction in_transaction(sqlite3* connection) {
  detail::check_not_null("in_transaction.connection", connection != nullptr);
  return detail::store_access::make(std::make_shared<detail::sqlite_session>(connection, false));
}

}  // namespace seawall
