// The table of idempotency records, and each change to one. Every change is one guarded statement, so it
// needs no lock beyond the row's own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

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

  idempotency_records(sql_session& sql, const idempotency_options& options)
      : sql_(sql), options_(options), now_(sql.now()) {}

  /// Nothing if the request can be claimed. Throws `replayed_error` if its first run threw.
  [[nodiscard]] std::optional<idempotency_answer> look_up(const keyed_request& request) const {
    auto row = sql_.query_one(R"(
      SELECT CASE WHEN payload = $3 THEN 1 ELSE 0 END, state, lease_ends_at, status, body
      FROM seawall_idempotency WHERE scope = $1 AND request_key = $2 AND expires_at > $4)",
                              {request.scope, request.key, request.payload, now_});
    if (!row) return std::nullopt;
    if (row->integer(0) == 0) return idempotency_answer{.state = idempotency_state::mismatch};
    const auto state = static_cast<record_state>(row->integer(1));
    if (state == record_state::threw) raise(replayed_error(row->bytes(4)));
    if (state == record_state::returned) {
      return idempotency_answer{.state = idempotency_state::replayed,
                                .result = {static_cast<int>(row->integer(3)), row->take_bytes(4)}};
    }
    if (row->time(2) <= now_) return std::nullopt;
    return idempotency_answer{.state = idempotency_state::in_flight, .lease_left = until(now_, row->time(2))};
  }

  /// Claims the request for `owner`, or answers as `look_up` does.
  [[nodiscard]] idempotency_answer claim(const keyed_request& request, const std::string& owner) const {
    const auto claimed = sql_.query_one(
        R"(
      INSERT INTO seawall_idempotency AS earlier VALUES ($1, $2, $3, 1, 0, $5, $6, NULL, $4, NULL)
      ON CONFLICT (scope, request_key) DO UPDATE SET
        attempt = CASE WHEN earlier.expires_at <= $7 THEN 1 ELSE earlier.attempt + 1 END,
        owner = $3, state = 0, lease_ends_at = $5, expires_at = $6, status = NULL, payload = $4, body = NULL
      WHERE earlier.expires_at <= $7
        OR (earlier.state = 0 AND earlier.lease_ends_at <= $7 AND earlier.payload = $4)
      RETURNING attempt)",
        {request.scope, request.key, owner, request.payload, lease_end(), expiry_after(lease_end()), now_});
    // The row that stood in the way is locked now, so it is found as it was.
    if (!claimed) return look_up(request).value();
    return {.state = idempotency_state::claimed,
            .claim = {std::string(request.scope), std::string(request.key), owner,
                      static_cast<int>(claimed->integer(0))}};
  }

  // These are false unless `held` owns the record and has saved nothing. An owner whose lease has ended
  // still does, until a duplicate takes over.

  [[nodiscard]] bool save(const idempotency_claim& held, record_state state,
                          const saved_result& result) const {
    return sql_.execute(R"(
      UPDATE seawall_idempotency SET state = $4, status = $5, body = $6, expires_at = $7
      WHERE scope = $1 AND request_key = $2 AND owner = $3 AND state = 0)",
                        {held.scope, held.key, held.owner, static_cast<int>(state), result.status,
                         result.body, expiry_after(now_)}) != 0;
  }

  [[nodiscard]] bool renew(const idempotency_claim& held) const {
    return hand_to(held.owner, held, lease_end(), expiry_after(lease_end()));
  }

  [[nodiscard]] bool release(const idempotency_claim& held) const {
    // After a takeover the record stays: the next owner must still learn that part of the work may be done.
    return hand_to("", held, wall_time::min(), held.attempt > 1 ? expiry_after(now_) : wall_time::min());
  }

  /// Deletes up to `limit` expired records, and returns how many. It waits for none that is locked.
  [[nodiscard]] std::int64_t prune(std::int64_t limit) const {
    return sql_.execute(R"(
      DELETE FROM seawall_idempotency WHERE (scope, request_key) IN (
        SELECT scope, request_key FROM seawall_idempotency WHERE expires_at <= $1
        ORDER BY expires_at LIMIT $2 {skip locked}))",
                        {now_, limit});
  }

 private:
  [[nodiscard]] wall_time lease_end() const noexcept { return after(now_, options_.lease); }
  [[nodiscard]] wall_time expiry_after(wall_time end) const noexcept {
    return after(end, options_.retention);
  }

  [[nodiscard]] bool hand_to(std::string_view owner, const idempotency_claim& held, wall_time lease_ends_at,
                             wall_time expires_at) const {
    return sql_.execute(R"(
      UPDATE seawall_idempotency SET owner = $4, lease_ends_at = $5, expires_at = $6
      WHERE scope = $1 AND request_key = $2 AND owner = $3 AND state = 0)",
                        {held.scope, held.key, held.owner, owner, lease_ends_at, expires_at}) != 0;
  }

  sql_session& sql_;
  const idempotency_options& options_;
  const wall_time now_;
};

}  // namespace seawall::detail
