// An empty database of either kind, and a user's own connection to it. An address names one to any process.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "postgres_server.hpp"
#include "scratch.hpp"
#include "seawall/adapters/postgres.hpp"
#include "seawall/adapters/sqlite.hpp"
#include "seawall/durable/transaction.hpp"

namespace durable {

inline bool is_postgres(const std::string& address) {
  return address.starts_with("host=");
}

inline seawall::store open_store(const std::string& address, std::shared_ptr<seawall::clock> clock = nullptr,
                                 seawall::any_duration timeout = std::chrono::seconds(60)) {
  if (is_postgres(address))
    return seawall::postgres_store(address, {.timeout = timeout, .clock = std::move(clock)});
  return seawall::sqlite_store(address, {.timeout = timeout, .sync = false, .clock = std::move(clock)});
}

class user_connection {
 public:
  explicit user_connection(const std::string& address) {
    if (is_postgres(address)) {
      postgres_ = PQconnectdb(address.c_str());
    } else {
      sqlite3_open(address.c_str(), &sqlite_);
      sqlite3_busy_timeout(sqlite_, 60'000);
    }
  }
  user_connection(const user_connection&) = delete;
  user_connection& operator=(const user_connection&) = delete;
  ~user_connection() {
    sqlite3_close(sqlite_);
    PQfinish(postgres_);
  }

  /// Runs any number of statements, and returns the first column of the rows. Throws `std::runtime_error`.
  std::vector<std::string> run(const std::string& statements) {
    return postgres_ != nullptr ? run_postgres(statements) : run_sqlite(statements);
  }

  void begin() { run(postgres_ != nullptr ? "BEGIN" : "BEGIN IMMEDIATE"); }

  [[nodiscard]] seawall::open_transaction transaction() const {
    return postgres_ != nullptr ? seawall::in_transaction(postgres_) : seawall::in_transaction(sqlite_);
  }

 private:
  std::vector<std::string> run_sqlite(const std::string& statements) {
    std::vector<std::string> found;
    const auto keep = [](void* into, int /*count*/, char** columns, char** /*names*/) {
      static_cast<std::vector<std::string>*>(into)->emplace_back(columns[0] != nullptr ? columns[0] : "");
      return 0;
    };
    if (sqlite3_exec(sqlite_, statements.c_str(), keep, &found, nullptr) != SQLITE_OK) {
      throw std::runtime_error(sqlite3_errmsg(sqlite_));
    }
    return found;
  }

  std::vector<std::string> run_postgres(const std::string& statements) {
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQexec(postgres_, statements.c_str()),
                                                                PQclear);
    const ExecStatusType status = PQresultStatus(result.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
      throw std::runtime_error(PQerrorMessage(postgres_));
    std::vector<std::string> found(static_cast<std::size_t>(PQntuples(result.get())));
    int row = 0;
    for (std::string& value : found) value = PQgetvalue(result.get(), row++, 0);
    return found;
  }

  sqlite3* sqlite_ = nullptr;
  PGconn* postgres_ = nullptr;
};

/// On PostgreSQL it is a schema of its own, which is quicker to make than a database.
inline std::string new_database([[maybe_unused]] const std::string& kind, const scratch_directory& scratch) {
#ifdef INITDB
  if (kind == "postgres") {
    static int made = 0;
    const std::string schema = "test_" + std::to_string(++made);
    user_connection(shared_server().address()).run("CREATE SCHEMA " + schema);
    return shared_server().address() + " options=-csearch_path=" + schema;
  }
#endif
  return scratch.path / "store.db";
}

}  // namespace durable
