// The tables behind a `lease_table` and a `fence_table`.
#pragma once

#include "seawall/durable/leases.hpp"
#include "seawall/durable/transaction.hpp"

namespace seawall {
namespace detail {

/// Ours is read first, so that however long the store takes, a deadline is not late.
struct lease_moment {
  time_point here;
  wall_time stored;
};

/// Returns when the lock was won.
inline lease_moment lock_lease(sql_session& sql, const clock& ours, std::string_view name) {
  sql.execute("SELECT 1 FROM seawall_leases WHERE name = $1 {for update}", {name});
  return {ours.now(), sql.now()};
}

}  // namespace detail

SEAWALL_COLD_SOURCE lease_table::lease_table(store where)
    : store_(std::move(where)), clock_(detail::store_access::of(store_).local_clock()) {
  // A row outlasts its lease, since it holds the last token.
  detail::require_schema(store_, "leases", 1, {R"(
      CREATE TABLE seawall_leases (
        name {bytes} PRIMARY KEY, holder {bytes} NOT NULL, token BIGINT NOT NULL, ends_at BIGINT NOT NULL))"});
}

SEAWALL_SOURCE std::optional<lease> lease_table::acquire(std::string_view name, std::string_view holder,
                                                         any_duration length) const {
  detail::check_size("lease.holder", holder, 0, lease::max_holder_bytes);
  detail::check_positive("lease.length", length);
  if (current(name)) return std::nullopt;  // so that standbys, which ask again and again, only read
  time_point deadline;
  const auto token = detail::transact(store_, [&](detail::sql_session& sql) {
    const detail::lease_moment now = detail::lock_lease(sql, *clock_, name);
    deadline = detail::after(now.here, length);
    return sql.query_value<std::uint64_t>(R"(
        INSERT INTO seawall_leases AS earlier VALUES ($1, $2, 1, $3)
        ON CONFLICT (name) DO UPDATE SET holder = $2, token = earlier.token + 1, ends_at = $3
        WHERE earlier.ends_at <= $4 RETURNING token)",
                                          {name, holder, detail::after(now.stored, length), now.stored});
  });
  if (!token || clock_->now() >= deadline) return std::nullopt;
  return lease{std::string(name), std::string(holder), *token, deadline};
}

SEAWALL_SOURCE bool lease_table::renew(lease& held, any_duration length) const {
  detail::check_positive("lease.length", length);
  // First, since a renewal that throws may have shortened the lease all the same.
  held.deadline = detail::smaller(held.deadline, detail::after(clock_->now(), length));
  const std::optional<time_point> moved_at = move_end(held, length);
  const time_point now = clock_->now();
  held.deadline = moved_at ? detail::after(*moved_at, length) : detail::smaller(held.deadline, now);
  return held.deadline > now;
}

SEAWALL_SOURCE std::optional<lease> lease_table::current(std::string_view name) const {
  detail::check_size("lease.name", name, 1, lease::max_name_bytes);
  const auto read = [&](detail::sql_session& sql) -> std::optional<lease> {
    auto row = sql.query_one("SELECT holder, token, ends_at FROM seawall_leases WHERE name = $1", {name});
    if (!row) return std::nullopt;
    auto [holder, token, ends_at] = row->as<std::string, std::uint64_t, wall_time>();
    const detail::lease_moment now{clock_->now(), sql.now()};
    if (ends_at <= now.stored) return std::nullopt;
    return lease{std::string(name), std::move(holder), token,
                 detail::after(now.here, detail::until(now.stored, ends_at))};
  };
  return detail::transact(store_, read, detail::sql_intent::read);
}

SEAWALL_SOURCE std::optional<time_point> lease_table::move_end(const lease& held,
                                                               std::optional<duration> length) const {
  detail::check_size("lease.name", held.name, 1, lease::max_name_bytes);
  return detail::transact(store_, [&](detail::sql_session& sql) -> std::optional<time_point> {
    const detail::lease_moment now = detail::lock_lease(sql, *clock_, held.name);
    const wall_time end = length ? detail::after(now.stored, *length) : wall_time::min();
    const std::int64_t moved =
        sql.execute("UPDATE seawall_leases SET ends_at = $3 WHERE name = $1 AND token = $2 AND ends_at > $4",
                    {held.name, held.token, end, now.stored});
    if (moved == 0) return std::nullopt;
    return now.here;
  });
}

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
