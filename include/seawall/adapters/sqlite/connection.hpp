// An open SQLite database.
#pragma once

#include <sqlite3.h>

#include <cerrno>
#include <memory>
#include <string>
#include <system_error>

#include "seawall/detail/exceptions.hpp"
#include "seawall/durable/store_error.hpp"

namespace seawall::detail {

struct close_sqlite {
  void operator()(sqlite3* connection) const noexcept { sqlite3_close_v2(connection); }
};

using sqlite_connection = std::unique_ptr<sqlite3, close_sqlite>;

/// Creates the file if need be. One thread at a time may use the connection.
inline sqlite_connection open_sqlite(const std::string& path) {
  errno = 0;
  sqlite3* made = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  const int status = sqlite3_open_v2(path.c_str(), &made, flags, nullptr);
  sqlite_connection connection(made);
  if (status != SQLITE_OK) {
    const int cause = made != nullptr ? sqlite3_system_errno(made) : ENOMEM;
    raise(store_error(store_errc::unavailable, "SQLite: " + path + ": " + sqlite3_errmsg(made) + ": " +
                                                   std::generic_category().message(cause)));
  }
  return connection;
}

}  // namespace seawall::detail
