// The table of a redelivery queue. A message is one row, from `enqueue` until its id is forgotten.
//
// A search runs along the index on (queue, lane, due, seq), so its cost does not grow with the backlog.
// Order comes from `seq`, and a new message is ready whatever the time, so a clock that steps back only
// lengthens waits. A statement that says `lane + 0` has a better index, and keeps the planner off this one.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <vector>

#include "seawall/durable/message.hpp"
#include "seawall/durable/redelivery/options.hpp"
#include "seawall/durable/transaction.hpp"

namespace seawall::detail::redelivery {

/// Stored, and spelled as numbers in the statements.
namespace lane {
// 0 to 2: ready, with priority high to low. `due` is 0.
inline constexpr int timed = 3;       ///< until `due`: in a backoff, or claimed, or behind a claimed rival
inline constexpr int dead = 4;        ///< `due` is 0
inline constexpr int delivered = 5;   ///< at `due`. Only the id is kept.
inline constexpr int superseded = 6;  ///< likewise
}  // namespace lane

/// How many rows one transaction of housekeeping changes, so that it keeps no one waiting for long.
inline constexpr std::int64_t chunk = 1000;

// `claim` is a worker's random token. It outlasts a lease that runs out, and so shows a crash.
// `outdated` says that a newer message has the same subject.
inline void require_table(const store& where) {
  require_schema(where, "redelivery", 1,
                 {"CREATE TABLE seawall_messages (seq {serial}, queue {bytes} NOT NULL, id {bytes} NOT NULL,"
                  " lane BIGINT NOT NULL, due BIGINT NOT NULL DEFAULT 0, priority BIGINT NOT NULL,"
                  " enqueued_at BIGINT NOT NULL, attempts BIGINT NOT NULL DEFAULT 0,"
                  " crashes BIGINT NOT NULL DEFAULT 0, backoff BIGINT NOT NULL DEFAULT 0,"
                  " claim BIGINT NOT NULL DEFAULT 0, outdated BIGINT NOT NULL DEFAULT 0, subject {bytes},"
                  " reason BIGINT, died_at BIGINT, error {bytes}, payload {bytes}, UNIQUE (queue, id))",
                  "CREATE INDEX seawall_messages_order ON seawall_messages (queue, lane, due, seq)",
                  "CREATE INDEX seawall_messages_subject ON seawall_messages (subject, queue)"
                  " WHERE subject IS NOT NULL AND (outdated = 0 OR claim <> 0)"});
}

/// For a SELECT list that starts with id, payload, subject, priority, attempts and enqueued_at.
template <class... T>
void read_message(sql_row& row, message& into, T&... rest) {
  row.read(into.id, into.payload, into.subject, into.priority, into.attempt, into.enqueued_at, rest...);
}

/// Moves a row to the lane `delivered` or `superseded`.
inline void finish(sql_session& sql, std::int64_t seq, int ending, wall_time now) {
  sql.execute(
      "UPDATE seawall_messages SET lane = $2, due = $3, claim = 0, subject = NULL, reason = NULL,"
      " died_at = NULL, error = NULL, payload = NULL WHERE seq = $1",
      {seq, ending, now});
}

inline void bury(sql_session& sql, std::int64_t seq, dead_reason why, std::string_view error, wall_time now) {
  sql.execute(
      "UPDATE seawall_messages SET lane = 4, due = 0, claim = 0, reason = $2, error = $3, died_at = $4"
      " WHERE seq = $1",
      {seq, static_cast<int>(why), error, now});
}

/// Makes ready some of what is due by `now`. Returns whether there may be more.
inline bool wake_due(sql_session& sql, std::string_view queue, wall_time now) {
  return chunk == sql.execute(
                      "UPDATE seawall_messages SET lane = 2 - priority, due = 0 WHERE seq IN (SELECT seq FROM"
                      " seawall_messages WHERE queue = $1 AND lane = 3 AND due >= 0 AND due <= $2"
                      " ORDER BY due LIMIT $3 {skip locked})",
                      {queue, now, chunk});
}

/// Forgets some of the ids that are past their retention. Returns whether there may be more.
inline bool forget_old(sql_session& sql, const redelivery_options& options, wall_time now) {
  const auto forget = [&](int ending) {
    return chunk == sql.execute(
                        "DELETE FROM seawall_messages WHERE seq IN (SELECT seq FROM seawall_messages"
                        " WHERE queue = $1 AND lane = $2 AND due <= $3 ORDER BY due LIMIT $4 {skip locked})",
                        {options.name, ending, before(now, options.retention), chunk});
  };
  return forget(lane::delivered) || forget(lane::superseded);
}

/// Where a message stands in the order of delivery.
struct place {
  std::int64_t lane = 0;  ///< the one that it has when it is ready
  std::int64_t seq = 0;

  friend std::strong_ordering operator<=>(const place&, const place&) = default;
};

// The rows of held messages: those whose handler was refused on this side, as by an open breaker.
//
// They are in the lane `timed`, with a `due` that counts from the lowest 64-bit number. So they have a part
// of the index to themselves, and release 1.0.0 takes them for due. `died_at` says since when a message has
// met only refusals.

constexpr wall_time held_due(wall_time latest) noexcept {
  return wall_time::min() + larger(latest.time_since_epoch(), duration::zero());
}

/// Ends a claim, and gives its attempt back. The message is offered again by `latest`.
inline void hold(sql_session& sql, std::int64_t seq, wall_time since, wall_time latest,
                 std::string_view error) {
  sql.execute(
      "UPDATE seawall_messages SET lane = 3, due = $2, claim = 0, attempts = attempts - 1, died_at = $3,"
      " error = $4 WHERE seq = $1",
      {seq, held_due(latest), since, error});
}

/// Makes a message ready before its time. False if it is not held any more.
inline bool wake_held(sql_session& sql, std::int64_t seq) {
  return 0 != sql.execute(
                  "UPDATE seawall_messages SET lane = 2 - priority, due = 0 WHERE seq IN (SELECT seq FROM"
                  " seawall_messages WHERE seq = $1 AND due + 0 < 0 {skip locked})",
                  {seq});
}

/// Makes ready a few of those whose time has come: few, since they go ahead of newer messages. Returns
/// whether there were any.
inline bool wake_some_held(sql_session& sql, std::string_view queue, wall_time now) {
  return 0 != sql.execute(
                  "UPDATE seawall_messages SET lane = 2 - priority, due = 0 WHERE seq IN (SELECT seq FROM"
                  " seawall_messages WHERE queue = $1 AND lane = 3 AND due <= $2 ORDER BY due LIMIT 100"
                  " {skip locked})",
                  {queue, held_due(now)});
}

/// The 10,000 whose time comes first.
inline std::vector<place> list_held(sql_session& sql, std::string_view queue) {
  std::vector<place> found;
  for (sql_row& row : sql.query("SELECT 2 - priority, seq FROM seawall_messages"
                                " WHERE queue = $1 AND lane = 3 AND due < 0 ORDER BY due LIMIT 10000",
                                {queue})) {
    place& held = found.emplace_back();
    row.read(held.lane, held.seq);
  }
  return found;
}

}  // namespace seawall::detail::redelivery
