// The way out of a redelivery queue: a worker claims a message, runs the handler, and settles the claim.
//
// Claiming writes a random token into the row, spends an attempt, and makes the row due when the lease ends.
// Settling clears the token. So a ready row that still has a token is one whose worker never came back.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "seawall/durable/redelivery/rule.hpp"
#include "seawall/durable/redelivery/table.hpp"

namespace seawall::detail::redelivery {

/// A message that one worker has to itself, until its lease ends.
struct claim {
  message given;
  std::int64_t seq;
  std::int64_t token;
  wall_time claimed_at;
  duration backoff;  ///< the wait before this attempt
  std::optional<wall_time> held_since;

  [[nodiscard]] place where() const noexcept { return {2 - static_cast<int>(given.priority), seq}; }
};

/// A handler's result, and what is to become of its message.
struct settlement {
  claim of;
  delivery_result result;
  next_step next;
};

/// The row of a ready message, locked.
struct ready_row {
  message given;
  std::int64_t seq = 0;
  bool was_abandoned = false;  ///< it still has the token of a worker whose lease ran out
  std::int64_t crashes = 0;    ///< leases in a row that ran out before that one
  duration backoff{};
  bool outdated = false;  ///< a newer message has its subject
  std::string error;
  std::optional<wall_time> held_since;
};

/// The first ready message after `from`, or if there is none, the first of all.
inline std::optional<ready_row> lock_ready(sql_session& sql, std::string_view queue,
                                           std::optional<place> from) {
  std::optional<sql_row> row;
  for (; !row && from && from->lane < lane::timed; from = place{from->lane + 1, 0}) {
    row = sql.query_one(
        "SELECT id, payload, subject, priority, attempts, enqueued_at,"
        " seq, claim, crashes, backoff, outdated, error, died_at FROM seawall_messages"
        " WHERE queue = $1 AND lane = $2 AND (due, seq) > (0, $3) ORDER BY due, seq LIMIT 1 {skip locked}",
        {queue, from->lane, from->seq});
  }
  if (!row) {
    row = sql.query_one(
        "SELECT id, payload, subject, priority, attempts, enqueued_at,"
        " seq, claim, crashes, backoff, outdated, error, died_at FROM seawall_messages"
        " WHERE queue = $1 AND lane <= 2 ORDER BY lane, due, seq LIMIT 1 {skip locked}",
        {queue});
  }
  if (!row) return std::nullopt;
  ready_row ready;
  read_message(*row, ready.given, ready.seq, ready.was_abandoned, ready.crashes, ready.backoff,
               ready.outdated, ready.error, ready.held_since);
  return ready;
}

/// Claims the message, unless it is not to be delivered: then it is superseded or buried instead.
inline std::optional<claim> claim_or_retire(sql_session& sql, const redelivery_options& options,
                                            const redelivery_rule& rule, ready_row row) {
  const std::int64_t crashes = row.was_abandoned ? row.crashes + 1 : 0;
  const bool out_of_attempts = row.given.attempt >= rule.max_attempts;
  const wall_time now = sql.now();
  if (row.outdated) {
    finish(sql, row.seq, lane::superseded, now);
  } else if (row.was_abandoned && (out_of_attempts || crashes >= options.max_crashes)) {
    bury(sql, row.seq, dead_reason::crashed, "its worker died, or its handler outlasted the lease", now);
  } else if (out_of_attempts || rule.has_expired(row.given, now)) {
    bury(sql, row.seq, out_of_attempts ? dead_reason::max_attempts : dead_reason::max_age, row.error, now);
  } else {
    const auto token = static_cast<std::int64_t>(fresh_stream().next() | 1U);  // 0 means unclaimed
    ++row.given.attempt;
    sql.execute(
        "UPDATE seawall_messages SET lane = 3, due = $2, claim = $3, attempts = $4, crashes = $5"
        " WHERE seq = $1",
        {row.seq, after(now, options.lease), token, row.given.attempt, crashes});
    return claim{std::move(row.given), row.seq, token, now, row.backoff, row.held_since};
  }
  return std::nullopt;
}

inline bool has_ready_up_to(sql_session& sql, std::string_view queue, std::int64_t seq) {
  const auto row = sql.query_one(
      "SELECT 1 FROM seawall_messages WHERE queue = $1 AND lane IN (0, 1, 2) AND due = 0 AND seq <= $2"
      " LIMIT 1",
      {queue, seq});
  return row.has_value();
}

struct search_result {
  std::optional<claim> found;
  bool exhausted = false;  ///< nothing is left for this pass. If neither is set, search again.
};

/// Claims the next message to deliver. It gives up after retiring 100, to keep the transaction short. A
/// message newer than `horizon` is taken only while an older one is ready too, so that a pass comes to an
/// end.
inline search_result claim_next(sql_session& sql, const redelivery_options& options,
                                const redelivery_rule& rule, std::int64_t horizon,
                                std::optional<place> from) {
  for (int retired = 0; retired < 100; ++retired) {
    std::optional<ready_row> row = lock_ready(sql, options.name, from);
    if (!row || (row->seq > horizon && !has_ready_up_to(sql, options.name, horizon)))
      return {std::nullopt, true};
    if (auto claimed = claim_or_retire(sql, options, rule, std::move(*row))) return {std::move(claimed)};
  }
  return {};
}

/// Writes `done.next` into a row that this worker still has.
inline void apply_next_step(sql_session& sql, const settlement& done, wall_time now) {
  const claim& mine = done.of;
  const next_step& next = done.next;
  switch (next.what) {
    case next_step::kind::done: return finish(sql, mine.seq, lane::delivered, now);
    case next_step::kind::dead: return bury(sql, mine.seq, next.reason, done.result.error, now);
    case next_step::kind::held:
      return hold(sql, mine.seq, mine.held_since.value_or(now), after(now, next.wait), done.result.error);
    case next_step::kind::untouched:
      sql.execute(
          "UPDATE seawall_messages SET lane = 2 - priority, due = 0, claim = 0, attempts = attempts - 1"
          " WHERE seq = $1",
          {mine.seq});
      return;
    case next_step::kind::again:
      sql.execute(
          "UPDATE seawall_messages SET lane = 3, due = $2, claim = 0, backoff = $3, error = $4, died_at = "
          "NULL"
          " WHERE seq = $1",
          {mine.seq, after(now, next.wait), next.backoff, done.result.error});
  }
}

/// Does nothing the second time. Once the claim has passed to another worker, only a success still counts.
inline void settle(sql_session& sql, std::string_view queue, const settlement& done) {
  const claim& mine = done.of;
  // SQLite may have given `seq` to another message, if this one has been purged.
  auto row = sql.query_one(
      "SELECT claim, outdated, lane FROM seawall_messages WHERE seq = $1 AND id = $2 AND enqueued_at = $3"
      " AND queue = $4 {for update}",
      {mine.seq, mine.given.id, mine.given.enqueued_at, queue});
  if (!row) return;
  const auto [token, outdated, in_lane] = row->as<std::int64_t, bool, std::int64_t>();
  if (in_lane == lane::delivered) return;
  const bool succeeded = done.next.what == next_step::kind::done;
  const wall_time now = sql.now();

  if (token != mine.token) {
    // Another worker's claim is left to it, if a newer message may have to wait for that worker.
    const bool guards_subject = token != 0 && !mine.given.subject.empty();
    if (succeeded && !guards_subject) finish(sql, mine.seq, lane::delivered, now);
  } else if (!outdated) {
    apply_next_step(sql, done, now);
  } else {
    // A newer message on this subject has been waiting for this delivery to end, and is ready now.
    finish(sql, mine.seq, succeeded ? lane::delivered : lane::superseded, now);
    sql.execute(
        "UPDATE seawall_messages SET lane = 2 - priority, due = 0 WHERE subject = $2 AND queue = $1"
        " AND (outdated = 0 OR claim <> 0) AND lane + 0 = 3 AND attempts = 0",
        {queue, mine.given.subject});
  }
}

}  // namespace seawall::detail::redelivery
