// Transactions on a store, or inside the user's, and the tables that each durable feature needs there.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seawall/detail/exceptions.hpp"
#include "seawall/durable/sql.hpp"
#include "seawall/durable/store.hpp"

namespace seawall::detail {

inline sql_terms terms_of(const store& where) noexcept {
  const caller_limit& limit = store_access::limit(where);
  return {store_access::given_clock(where), store_access::schema(where),
          limit.can_be_reached() ? &limit : nullptr};
}

template <class Body>
using sql_result_of = std::invoke_result_t<const Body&, sql_session&>;

/// Returns what `body` returned when `enclose` last ran it.
template <class Enclose, class Body>
sql_result_of<Body> run_enclosed(const store& where, const Enclose& enclose, const Body& body) {
  if constexpr (std::is_void_v<sql_result_of<Body>>) {
    store_access::limit(where).check();
    enclose(sql_work(body));
  } else {
    std::optional<sql_result_of<Body>> result;
    run_enclosed(where, enclose, [&](sql_session& sql) { result.emplace(body(sql)); });
    return std::move(*result);
  }
}

/// Runs `body(session)` in a transaction of its own, as `sql_database::transact` says.
template <class Body>
sql_result_of<Body> transact(const store& where, const Body& body, sql_intent intent = sql_intent::write) {
  const auto enclose = [&](sql_work work) {
    store_access::database(where).transact(intent, terms_of(where), work);
  };
  return run_enclosed(where, enclose, body);
}

inline void run_in_savepoint(sql_session& sql, const sql_terms& terms, sql_work work) {
  if (!sql.in_transaction()) {
    raise(judged_as(
        callers_mistake(),
        store_error(store_errc::failed, "the connection has no open transaction, or one that has failed")));
  }
  const sql_terms_guard ours(sql, terms);
  sql.control("SAVEPOINT seawall");
  try_or_handle([&] { work(sql); },
                [&] {
                  ignoring_exceptions([&] {
                    sql.control("ROLLBACK TO SAVEPOINT seawall");
                    sql.control("RELEASE SAVEPOINT seawall");
                  });
                  resume_unwinding();
                });
  sql.control("RELEASE SAVEPOINT seawall");
}

/// Runs `body(session)` once, inside the user's transaction and under no lock, so it may call their code. If
/// it throws, what it wrote is undone and the transaction stays usable.
template <class Body>
sql_result_of<Body> transact(const store& where, const open_transaction& open, const Body& body) {
  const auto enclose = [&](sql_work work) {
    run_in_savepoint(store_access::session(open), terms_of(where), work);
  };
  return run_enclosed(where, enclose, body);
}

/// A feature's version is noted in the schema that has its tables, which need not be the first with any
/// notes.
inline std::optional<std::int64_t> stored_version(sql_session& sql, std::string_view feature) {
  for (const std::string& schema : sql.schemas_with("seawall_schema")) {
    const sql_terms_guard there(sql, {.schema = schema, .limit = sql.terms.limit});
    const auto found = sql.query_value("SELECT version FROM seawall_schema WHERE feature = $1", {feature});
    if (found) return found;
  }
  return std::nullopt;
}

/// Whether the tables of `feature` exist. Throws if they are of another version.
inline bool has_schema(sql_session& sql, std::string_view feature, std::int64_t version) {
  const std::optional<std::int64_t> found = stored_version(sql, feature);
  if (!found) return false;
  if (*found == version) return true;
  raise(store_error(*found > version ? store_errc::newer_schema : store_errc::corrupt,
                    "the " + std::string(feature) + " tables are of version " + std::to_string(*found) +
                        ", and this program knows version " + std::to_string(version)));
}

/// Creates the tables of `feature` unless they are there. Several processes may do this at once.
inline void require_schema(const store& where, std::string_view feature, std::int64_t version,
                           std::initializer_list<sql_text> statements) {
  const auto is_there = [&](sql_session& sql) { return has_schema(sql, feature, version); };
  if (transact(where, is_there, sql_intent::read)) return;
  transact(where, [&](sql_session& sql) {
    sql.lock("seawall_schema");
    if (is_there(sql)) return;
    sql.create_schema();
    sql.execute(
        "CREATE TABLE IF NOT EXISTS seawall_schema (feature {bytes} PRIMARY KEY, version BIGINT NOT NULL)");
    for (const sql_text statement : statements) sql.execute(statement);
    sql.execute("INSERT INTO seawall_schema VALUES ($1, $2)", {feature, version});
  });
}

}  // namespace seawall::detail
