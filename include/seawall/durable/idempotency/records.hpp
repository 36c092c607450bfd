// The table of idempotency records, and each change to one. A change needs no lock beyond the row's own,
// which a user's transaction may hold for long. So the time that counts is read after the row is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "seawall/durable/idempotency/requests.hpp"
#include "seawall/durable/store.hpp"

namespace seawall::detail {

/// These numbers are stored, and the statements below spell the first.
enum class record_state : std::uint8_t { running = 0, returned = 1, threw = 2 };

/// Refers to a session. A record that is past `expires_at` counts as absent, whether or not it is pruned.
class idempotency_records {
 public:
  static void create(const store& where) {
    require_schema(where, "idempotency", 1,
                   {R"(
      CREATE TABLE seawall_idempotency (
        scope {bytes} NOT NULL, request_key {bytes} NOT NULL, owner {bytes} NOT NULL, attempt BIGINT NOT NULL,
        state BIGINT NOT NULL, lease_ends_at BIGINT NOT NULL, expires_at BIGINT NOT NULL, status BIGINT,
        payload {bytes} NOT NULL, body {bytes}, PRIMARY KEY (scope, request_key)))",
                    "CREATE INDEX seawall_idempotency_by_expiry ON seawall_idempotency (expires_at)"});
  }

  idempotency_records(sql_session& sql, const idempotency_options& options) noexcept
      : sql_(sql), options_(options) {}

  /// Nothing if the request can be claimed. Throws `replayed_error` if its first run threw.
  [[nodiscard]] std::optional<idempotency_answer> look_up(const keyed_request& request) const {
    auto row = sql_.query_one(R"(
      SELECT CASE WHEN payload = $3 THEN 1 ELSE 0 END, state, lease_ends_at, status, body, expires_at
      FROM seawall_idempotency WHERE scope = $1 AND request_key = $2)",
                              {request.scope, request.key, request.payload});
    if (!row) return std::nullopt;
    auto [same_payload, state, lease_ends_at, status, body, expires_at] =
        row->as<bool, record_state, wall_time, int, std::string, wall_time>();
    const wall_time now = sql_.now();
    if (expires_at <= now) return std::nullopt;
    if (!same_payload) return idempotency_answer{.state = idempotency_state::mismatch};
    if (state == record_state::threw) raise(replayed_error(body));
    if (state == record_state::returned) {
      return idempotency_answer{.state = idempotency_state::replayed, .result = {status, std::move(body)}};
    }
    if (lease_ends_at <= now) return std::nullopt;
    return idempotency_answer{.state = idempotency_state::in_flight, .lease_left = until(now, lease_ends_at)};
  }

  /// Claims the request for `owner`, or answers as `look_up` does.
  [[nodiscard]] idempotency_answer claim(const keyed_request& request, const std::string& owner) const {
    for (int tries = 0; tries < 3; ++tries) {
      const wall_time asked_at = sql_.now();
      if (const std::optional<int> attempt = try_claim(request, owner, asked_at)) {
        idempotency_claim made{std::string(request.scope), std::string(request.key), owner, *attempt};
        // A row that is not there cannot be locked first. A wait for a rival's must not come off the lease.
        if (until(asked_at, sql_.now()) > options_.lease / 100) static_cast<void>(renew(made));
        return {.state = idempotency_state::claimed, .claim = std::move(made)};
      }
      // The row that stood in the way is locked now, but its lease may have ended during the wait.
      if (auto known = look_up(request)) return std::move(*known);
    }
    raise(store_error(store_errc::corrupt, "the request's record is in no state that this program knows"));
  }

  // These are false unless `held` owns the record and has saved nothing. An owner whose lease has ended
  // still does, until a duplicate takes over.

  [[nodiscard]] bool save(const idempotency_claim& held, record_state state,
                          const saved_result& result) const {
    if (!lock(held)) return false;
    sql_.execute(
        "UPDATE seawall_idempotency SET state = $3, status = $4, body = $5, expires_at = $6"
        " WHERE scope = $1 AND request_key = $2",
        {held.scope, held.key, static_cast<int>(state), result.status, result.body,
         expiry_after(sql_.now())});
    return true;
  }

  [[nodiscard]] bool renew(const idempotency_claim& held) const {
    if (!lock(held)) return false;
    const wall_time end = after(sql_.now(), options_.lease);
    hand_to(held.owner, held, end, expiry_after(end));
    return true;
  }

  /// If part of the work may be done, by this owner or an earlier one, the record stays to tell the next.
  [[nodiscard]] bool release(const idempotency_claim& held, bool may_have_worked) const {
    if (!lock(held)) return false;
    const bool stays = may_have_worked || held.attempt > 1;
    hand_to("", held, wall_time::min(), stays ? expiry_after(sql_.now()) : wall_time::min());
    return true;
  }

  /// Deletes up to `limit` expired records, and returns how many. It waits for none that is locked.
  [[nodiscard]] std::int64_t prune(std::int64_t limit) const {
    return sql_.execute(R"(
      DELETE FROM seawall_idempotency WHERE (scope, request_key) IN (
        SELECT scope, request_key FROM seawall_idempotency WHERE expires_at <= $1
        ORDER BY expires_at LIMIT $2 {skip locked}))",
                        {sql_.now(), limit});
  }

 private:
  [[nodiscard]] wall_time expiry_after(wall_time end) const noexcept {
    return after(end, options_.retention);
  }

  // Returns which attempt this is.
  [[nodiscard]] std::optional<int> try_claim(const keyed_request& request, const std::string& owner,
                                             wall_time now) const {
    const wall_time lease_end = after(now, options_.lease);
    return sql_.query_value<int>(
        R"(
      INSERT INTO seawall_idempotency AS earlier VALUES ($1, $2, $3, 1, 0, $5, $6, NULL, $4, NULL)
      ON CONFLICT (scope, request_key) DO UPDATE SET
        attempt = CASE WHEN earlier.expires_at <= $7 THEN 1 ELSE earlier.attempt + 1 END,
        owner = $3, state = 0, lease_ends_at = $5, expires_at = $6, status = NULL, payload = $4, body = NULL
      WHERE earlier.expires_at <= $7
        OR (earlier.state = 0 AND earlier.lease_ends_at <= $7 AND earlier.payload = $4)
      RETURNING attempt)",
        {request.scope, request.key, owner, request.payload, lease_end, expiry_after(lease_end), now});
  }

  [[nodiscard]] bool lock(const idempotency_claim& held) const {
    const auto row = sql_.query_one(
        "SELECT 1 FROM seawall_idempotency WHERE scope = $1 AND request_key = $2 AND owner = $3 AND state = 0"
        " {for update}",
        {held.scope, held.key, held.owner});
    return row.has_value();
  }

  void hand_to(std::string_view owner, const idempotency_claim& held, wall_time lease_ends_at,
               wall_time expires_at) const {
    sql_.execute(
        "UPDATE seawall_idempotency SET owner = $3, lease_ends_at = $4, expires_at = $5"
        " WHERE scope = $1 AND request_key = $2",
        {held.scope, held.key, owner, lease_ends_at, expires_at});
  }

  sql_session& sql_;
  const idempotency_options& options_;
};

}  // namespace seawall::detail
