// What the durable features ask of a database. A statement is written once, for SQLite and PostgreSQL:
//
//   $1, $2        parameters
//   seawall_...   after a space: one of our tables
//   queue = $1    spelled just so: PostgreSQL plans it alike for every queue
//   {bytes}       the type of every string column. Every other column is BIGINT.
//   {serial}      a primary key that the database fills in, above every key now in the table
//   {for update}  ends a SELECT, and locks its rows until the transaction ends
//   {skip locked} the same, passing over rows that another transaction holds
//
// SQLite runs one writing transaction at a time. PostgreSQL runs them side by side at READ COMMITTED, so a
// row that is read and then written needs a lock or a guarded UPDATE.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "seawall/detail/function.hpp"
#include "seawall/detail/list.hpp"
#include "seawall/durable/wait_limit.hpp"
#include "seawall/durable/wall_time.hpp"

namespace seawall::detail {

/// A parameter. It refers to its string, and a null keeps its type.
struct sql_value {
  template <std::integral T>
  sql_value(T value) noexcept : integer(static_cast<std::int64_t>(value)) {}
  sql_value(duration value) noexcept : integer(value.count()) {}
  sql_value(wall_time value) noexcept : sql_value(value.time_since_epoch()) {}
  sql_value(std::string_view value) noexcept : bytes(value.empty() ? "" : value), is_bytes(true) {}
  sql_value(const std::string& value) noexcept : sql_value(std::string_view(value)) {}

  template <class T>
  sql_value(const std::optional<T>& value) : sql_value(value ? sql_value(*value) : sql_value(T{})) {
    is_null = !value;
    if (is_null) bytes = {};
  }

  std::int64_t integer = 0;
  std::string_view bytes;
  bool is_bytes = false;
  bool is_null = false;
};

using sql_values = std::span<const sql_value>;

/// One value of a row.
struct sql_column {
  /// A null reads as zero or empty, unless `into` is optional. A string is moved out.
  template <class T>
  void read(T& into) {
    if constexpr (std::is_same_v<T, std::string>) {
      into = std::move(bytes);
    } else if constexpr (std::is_same_v<T, wall_time>) {
      into = wall_time(duration(integer));
    } else if constexpr (requires { into.emplace(); }) {
      if (!is_null) read(into.emplace());
    } else {
      into = static_cast<T>(integer);
    }
  }

  std::int64_t integer = 0;
  std::string bytes;
  bool is_null = false;
};

/// Read it once, in the order of the SELECT list and right beside that.
struct sql_row {
  template <class... T>
  void read(T&... fields) {
    std::size_t next = 0;
    (columns.at(next++).read(fields), ...);
  }

  /// For a structured binding.
  template <class... T>
  [[nodiscard]] std::tuple<T...> as() {
    std::tuple<T...> fields;
    std::apply([&](T&... each) { read(each...); }, fields);
    return fields;
  }

  std::vector<sql_column> columns;
};

struct sql_result {
  std::vector<sql_row> rows;
  std::int64_t changed = 0;  ///< meaningful after INSERT, UPDATE or DELETE
};

/// A string literal. Statements are prepared once, and found again by their address.
struct sql_text {
  consteval sql_text(const char* literal) noexcept : text(literal) {}

  const char* text;
};

/// How one database spells what the two do not share.
struct sql_dialect {
  std::string_view parameter;
  std::string_view bytes;
  std::string_view serial;
  std::string_view for_update;
  std::string_view skip_locked;

  [[nodiscard]] std::string translate(sql_text statement) const {
    std::string text = statement.text;
    const auto replace = [&](std::string_view mark, std::string_view spelling) {
      for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark, at + spelling.size())) {
        text.replace(at, mark.size(), spelling);
      }
    };
    replace("$", parameter);
    replace("{bytes}", bytes);
    replace("{serial}", serial);
    replace("{for update}", for_update);
    replace("{skip locked}", skip_locked);
    return text;
  }
};

/// FNV-1a. Processes must agree on it to share a lock, so it is part of the stored format.
constexpr std::uint64_t stable_hash(std::string_view bytes) noexcept {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return hash;
}

/// What a store and its caller bring to a transaction. It refers to the store.
struct sql_terms {
  const clock* given_clock = nullptr;   ///< null for the database's own
  std::string_view schema{};            ///< empty for the connection's own
  const caller_limit* limit = nullptr;  ///< null if there is none
};

/// One connection, inside a transaction. Everything throws `store_error`, or `rejected_error` at the caller's
/// limit.
class sql_session : pinned {
 public:
  virtual ~sql_session() = default;

  /// Returns how many rows were changed.
  std::int64_t execute(sql_text statement, std::initializer_list<sql_value> values = {}) {
    return run(statement, values).changed;
  }

  [[nodiscard]] std::vector<sql_row> query(sql_text statement, std::initializer_list<sql_value> values = {}) {
    return run(statement, values).rows;
  }

  [[nodiscard]] std::optional<sql_row> query_one(sql_text statement,
                                                 std::initializer_list<sql_value> values = {}) {
    std::vector<sql_row> rows = query(statement, values);
    if (rows.empty()) return std::nullopt;
    return std::move(rows.front());
  }

  /// The one column of the first row. Nothing if there is no row.
  template <class T = std::int64_t>
  [[nodiscard]] std::optional<T> query_value(sql_text statement,
                                             std::initializer_list<sql_value> values = {}) {
    std::optional<sql_row> row = query_one(statement, values);
    return row ? std::optional(std::get<0>(row->as<T>())) : std::nullopt;
  }

  /// Read afresh each time: from the store's clock if it was given one, and otherwise from the database's
  /// machine, so that all its users agree. It may step back. Lock a row before reading the time to judge it
  /// by, since the lock may be long in coming.
  [[nodiscard]] wall_time now() {
    return terms.given_clock != nullptr ? terms.given_clock->wall_now() : database_time();
  }

  [[nodiscard]] bool limit_is_reached() const noexcept {
    return terms.limit != nullptr && terms.limit->is_reached();
  }

  void check_limit() const {
    if (terms.limit != nullptr) terms.limit->check();
  }

  /// For what begins or ends a transaction or savepoint, which must run even past the caller's limit.
  virtual void control(sql_text statement) = 0;

  /// Excludes other transactions that lock `name`, until this one ends. For rows that do not exist yet.
  virtual void lock(std::string_view name) = 0;

  /// The schemas that have such a table, among those that a statement searches and in their order.
  [[nodiscard]] virtual std::vector<std::string> schemas_with(std::string_view table) = 0;

  /// Creates `terms.schema`, unless that is empty or exists.
  virtual void create_schema() = 0;

  /// Whether a transaction is open, and no error has spoilt it.
  [[nodiscard]] virtual bool in_transaction() const noexcept = 0;

  virtual sql_result run(sql_text statement, sql_values values) = 0;

  sql_terms terms;

 private:
  virtual wall_time database_time() = 0;
};

/// Gives a session other terms for as long as this lives.
class sql_terms_guard : pinned {
 public:
  sql_terms_guard(sql_session& sql, const sql_terms& terms) noexcept
      : sql_(sql), outer_(std::exchange(sql.terms, terms)) {}
  ~sql_terms_guard() { sql_.terms = outer_; }

 private:
  sql_session& sql_;
  sql_terms outer_;
};

using sql_work = shared_function<void(sql_session&)>;

/// A reading transaction waits for no writer, and must not write.
enum class sql_intent : std::uint8_t { read, write };

/// Thread-safe.
class sql_database : pinned {
 public:
  virtual ~sql_database() = default;

  /// Runs `work` and commits durably, or rolls back and throws. `work` may be run again after a rollback, and
  /// runs under a lock: it must not call a user's code, nor this database.
  virtual void transact(sql_intent intent, const sql_terms& terms, const sql_work& work) = 0;
};

}  // namespace seawall::detail
