// A fence for each named resource, kept in the database that the writes go to.
//
//     const seawall::fence_table fences(store);
//     exec(db, "BEGIN IMMEDIATE");
//     const bool written = fences.write(seawall::in_transaction(db), "report", held.token, [&] { ... });
//     exec(db, "COMMIT");
//
// Thread-safe. A fault throws `store_error`, and a bad argument `std::invalid_argument`.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "seawall/durable/message.hpp"
#include "seawall/durable/store.hpp"
#include "seawall/fence.hpp"

namespace seawall {

class fence_table {
 public:
  static constexpr std::size_t max_resource_bytes = 255;

  /// Creates its table if need be, so make it outside any transaction.
  explicit fence_table(store where) : store_(std::move(where)) {
    detail::require_schema(
        store_, "fences", 1,
        {"CREATE TABLE seawall_fences (resource {bytes} PRIMARY KEY, token BIGINT NOT NULL)"});
  }

  /// The same table, for a caller who waits for the store, and for other writers, only until `limit`.
  [[nodiscard]] fence_table within(wait_limit limit) const {
    fence_table limited = *this;
    limited.store_ = detail::store_access::within(store_, std::move(limit));
    return limited;
  }

  /// Runs `change` unless `resource` has seen a higher token, and returns whether it did. `change` writes on
  /// the connection of `open`. Other writers to the resource wait until that transaction ends, and the token
  /// counts as seen only if it commits. If `change` throws, its writes and the token are undone.
  template <std::invocable F>
  [[nodiscard]] bool write(const open_transaction& open, std::string_view resource, fencing_token token,
                           F&& change) const {
    check(resource);
    return detail::transact(store_, open, [&](detail::sql_session& sql) {
      if (!admit(sql, resource, token)) return false;
      change();
      return true;
    });
  }

  /// Zero before the first committed write.
  [[nodiscard]] std::uint64_t highest(std::string_view resource) const {
    check(resource);
    const auto read = [&](detail::sql_session& sql) {
      return sql.query_value<std::uint64_t>("SELECT token FROM seawall_fences WHERE resource = $1",
                                            {resource});
    };
    return detail::transact(store_, read, detail::sql_intent::read).value_or(0);
  }

 private:
  static void check(std::string_view resource) {
    detail::check_size("fence.resource", resource, 1, max_resource_bytes);
  }

  // SQL has no unsigned numbers: a token of 2^63 or more is stored as a negative one.
  static bool admit(detail::sql_session& sql, std::string_view resource, fencing_token token) {
    return sql.execute(R"(
      INSERT INTO seawall_fences AS seen VALUES ($1, $2)
      ON CONFLICT (resource) DO UPDATE SET token = $2
      WHERE CASE WHEN (seen.token < 0) = ($2 < 0) THEN seen.token <= $2 ELSE $2 < 0 END)",
                       {resource, token.value}) != 0;
  }

  store store_;
};

}  // namespace seawall
