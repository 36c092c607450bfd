// For tests of what happens while an operation waits in the database.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>

#include "fixture.hpp"

namespace durable {

inline void await(const std::string& what, const std::function<bool()>& has_come) {
  const auto give_up_at = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!has_come()) {
    if (std::chrono::steady_clock::now() > give_up_at) throw std::runtime_error("waited in vain for " + what);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

inline void await_row(const std::string& address, const std::string& query) {
  user_connection watcher(address);
  await(query, [&] { return !watcher.run(query).empty(); });
}

/// Until exactly `count` wait for a lock. SQLite cannot tell, so there it only makes that likely.
inline void await_waiters(const std::string& address, int count) {
  if (!is_postgres(address)) return std::this_thread::sleep_for(std::chrono::milliseconds(20));
  await_row(address, "SELECT 1 FROM pg_locks WHERE NOT granted HAVING count(*) = " + std::to_string(count));
}

/// An operation on a thread of its own.
class in_background {
 public:
  explicit in_background(const std::function<void()>& operation)
      : thread_([this, operation] { error_ = seawall::detail::exception_from(operation); }) {}

  /// Waits for it, and says how it ended: "done", or the text of its exception.
  std::string ending() {
    thread_.join();
    try {
      if (error_) std::rethrow_exception(error_);
    } catch (const std::exception& error) {
      return error.what();
    }
    return "done";
  }

 private:
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace durable
