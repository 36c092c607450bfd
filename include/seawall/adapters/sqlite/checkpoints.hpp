// Checkpoints that no write can overlap, in place of SQLite's automatic ones.
//
// Before 3.51.3, SQLite can lose commits if another connection starts the write-ahead log afresh just as a
// checkpoint begins. Only a writer can do that, so a second connection holds the write lock meanwhile.
// SQLITE_CHECKPOINT_FULL would not do: it goes ahead without the lock if it cannot get it.
#pragma once

#include <sqlite3.h>

#include <string>

#include "seawall/adapters/sqlite/connection.hpp"
#include "seawall/detail/list.hpp"

namespace seawall::detail {

/// It belongs to the thread that is using the connection, which must outlive it.
class sqlite_checkpoints : pinned {
 public:
  /// `connection` is open on `path`.
  sqlite_checkpoints(sqlite3* connection, const std::string& path) {
    const char* const file = sqlite3_db_filename(connection, "main");
    if (file == nullptr || *file == '\0') return;  // it is in memory, and has no log
    lock_holder_ = open_sqlite(path);
    sqlite3_wal_hook(connection, after_commit, lock_holder_.get());
  }

 private:
  static constexpr int pages_between = 1000;  // as SQLite has it

  // The commit stands whatever happens here. If another writer is quicker, a later commit tries again.
  static int after_commit(void* state, sqlite3* connection, const char* database, int pages) noexcept {
    auto* const holder = static_cast<sqlite3*>(state);
    if (pages >= pages_between && run(holder, "BEGIN IMMEDIATE")) {
      sqlite3_wal_checkpoint(connection, database);
      run(holder, "ROLLBACK");
    }
    return SQLITE_OK;
  }

  static bool run(sqlite3* connection, const char* statement) noexcept {
    return sqlite3_exec(connection, statement, nullptr, nullptr, nullptr) == SQLITE_OK;
  }

  sqlite_connection lock_holder_;
};

}  // namespace seawall::detail
