// The table behind a `fence_table`.
#pragma once

#include "seawall/durable/fence_table.hpp"
#include "seawall/durable/transaction.hpp"

namespace seawall {

SEAWALL_COLD_SOURCE fence_table::fence_table(store where) : store_(std::move(where)) {
  detail::require_schema(
      store_, "fences", 1,
      {"CREATE TABLE seawall_fences (resource {bytes} PRIMARY KEY, token BIGINT NOT NULL)"});
}

SEAWALL_SOURCE bool fence_table::write_if_admitted(const open_transaction& open, std::string_view resource,
                                                   fencing_token token,
                                                   const shared_function<void()>& change) const {
  detail::check_size("fence.resource", resource, 1, max_resource_bytes);
  return detail::transact(store_, open, [&](detail::sql_session& sql) {
    // SQL has no unsigned numbers: a token of 2^63 or more is stored as a negative one.
    const bool admitted = 0 != sql.execute(R"(
      INSERT INTO seawall_fences AS seen VALUES ($1, $2)
      ON CONFLICT (resource) DO UPDATE SET token = $2
      WHERE CASE WHEN (seen.token < 0) = ($2 < 0) THEN seen.token <= $2 ELSE $2 < 0 END)",
                                           {resource, token.value});
    if (admitted) change();
    return admitted;
  });
}

SEAWALL_SOURCE std::uint64_t fence_table::highest(std::string_view resource) const {
  detail::check_size("fence.resource", resource, 1, max_resource_bytes);
  const auto read = [&](detail::sql_session& sql) {
    return sql.query_value<std::uint64_t>("SELECT token FROM seawall_fences WHERE resource = $1", {resource});
  };
  return detail::transact(store_, read, detail::sql_intent::read).value_or(0);
}

}  // namespace seawall
