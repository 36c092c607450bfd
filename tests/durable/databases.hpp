// An empty database of either kind, and a user's own connection to it. An address names one to any process.
#pragma once

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "seawall/adapters/sqlite.hpp"

namespace durable {

/// A private directory, removed with this.
struct scratch_directory {
  scratch_directory() {
    std::string name = std::filesystem::temp_directory_path() / "seawall.XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    path = name;
  }
  scratch_directory(const scratch_directory&) = delete;
  scratch_directory& operator=(const scratch_directory&) = delete;
  ~scratch_directory() { std::filesystem::remove_all(path); }

  std::filesystem::path path;
};

inline seawall::store open_store(const std::string& address, std::shared_ptr<seawall::clock> clock = nullptr,
                                 seawall::any_duration timeout = std::chrono::seconds(60)) {
  return seawall::sqlite_store(address, {.timeout = timeout, .sync = false, .clock = std::move(clock)});
}

class user_connection {
 public:
  explicit user_connection(const std::string& address) {
    sqlite3_open(address.c_str(), &sqlite_);
    sqlite3_busy_timeout(sqlite_, 60'000);
  }
  user_connection(const user_connection&) = delete;
  user_connection& operator=(const user_connection&) = delete;
  ~user_connection() { sqlite3_close(sqlite_); }

  /// Runs any number of statements, and returns the first column of the rows. Throws `std::runtime_error`.
  std::vector<std::string> run(const std::string& statements) {
    std::vector<std::string> found;
    const auto keep = [](void* into, int /*count*/, char** cells, char** /*names*/) {
      static_cast<std::vector<std::string>*>(into)->emplace_back(cells[0] != nullptr ? cells[0] : "");
      return 0;
    };
    if (sqlite3_exec(sqlite_, statements.c_str(), keep, &found, nullptr) != SQLITE_OK) {
      throw std::runtime_error(sqlite3_errmsg(sqlite_));
    }
    return found;
  }

  void begin() { run("BEGIN IMMEDIATE"); }
  [[nodiscard]] seawall::open_transaction transaction() const { return seawall::in_transaction(sqlite_); }

 private:
  sqlite3* sqlite_ = nullptr;
};

}  // namespace durable
