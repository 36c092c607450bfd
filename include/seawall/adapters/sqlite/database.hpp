// A store's one SQLite connection, and the transactions that take turns on it.
#pragma once

#include <sqlite3.h>

#include <cerrno>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>

#include "seawall/adapters/sqlite/session.hpp"
#include "seawall/detail/random.hpp"

namespace seawall::detail {

class sqlite_database final : public sql_database {
 public:
  sqlite_database(const std::string& path, duration timeout, bool sync)
      : timeout_(timeout), connection_(open(path)), session_(connection_.get(), true) {
    give_up_at_ = after(std::chrono::steady_clock::now(), timeout_);
    sqlite3_extended_result_codes(connection_.get(), 1);
    sqlite3_busy_handler(
        connection_.get(),
        [](void* self, int /*tries*/) {
          return static_cast<sqlite_database*>(self)->wait_a_little() ? 1 : 0;
        },
        this);
    set("PRAGMA journal_mode = WAL");
    set(sync ? "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON" : "PRAGMA synchronous = NORMAL");
  }

  void transact(sql_intent intent, sql_work work) override {
    // Counted from before the mutex, so that threads in line behind a stuck writer give up together.
    const time_point give_up_at = after(std::chrono::steady_clock::now(), timeout_);
    const std::lock_guard lock(mutex_);
    give_up_at_ = give_up_at;
    try_or_handle(
        [&] {
          // A transaction that starts as a reader cannot wait to become a writer.
          session_.execute(intent == sql_intent::write ? sql_text("BEGIN IMMEDIATE") : sql_text("BEGIN"));
          work(session_);
          session_.execute("COMMIT");
        },
        [&] {
          // Some errors end the transaction, and some leave it open.
          if (session_.in_transaction()) ignoring_exceptions([&] { session_.execute("ROLLBACK"); });
          resume_unwinding();
        });
  }

 private:
  struct close {
    void operator()(sqlite3* connection) const noexcept { sqlite3_close_v2(connection); }
  };

  static std::unique_ptr<sqlite3, close> open(const std::string& path) {
    errno = 0;
    sqlite3* made = nullptr;
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    const int status = sqlite3_open_v2(path.c_str(), &made, flags, nullptr);
    std::unique_ptr<sqlite3, close> connection(made);
    if (status != SQLITE_OK) {
      const int cause = made != nullptr ? sqlite3_system_errno(made) : ENOMEM;
      raise(store_error(store_errc::unavailable, "SQLite: " + path + ": " + sqlite3_errmsg(made) + ": " +
                                                     std::generic_category().message(cause)));
    }
    return connection;
  }

  // Changing the journal mode can find the file busy without calling the busy handler.
  void set(const char* pragma) {
    for (;;) {
      errno = 0;
      const int status = sqlite3_exec(connection_.get(), pragma, nullptr, nullptr, nullptr);
      if (status == SQLITE_OK) return;
      if ((status & 0xFF) != SQLITE_BUSY || !wait_a_little()) raise(sqlite_error(connection_.get(), status));
    }
  }

  // SQLite's own handler sleeps for up to 100 ms at a time, and a busy process then starves the others.
  bool wait_a_little() noexcept {
    if (std::chrono::steady_clock::now() >= give_up_at_) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(random_.between(100, 2000)));
    return true;
  }

  const duration timeout_;
  std::mutex mutex_;
  time_point give_up_at_;
  random_stream random_ = fresh_stream();
  std::unique_ptr<sqlite3, close> connection_;
  sqlite_session session_;
};

}  // namespace seawall::detail
