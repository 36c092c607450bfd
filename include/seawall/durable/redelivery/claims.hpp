// The way out of a redelivery queue: a worker claims a message, runs the handler, and settles the claim.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "seawall/detail/random.hpp"
#include "seawall/durable/redelivery/held.hpp"
#include "seawall/durable/redelivery/options.hpp"
#include "seawall/durable/redelivery/rule.hpp"
#include "seawall/durable/redelivery/table.hpp"

namespace seawall::detail::redelivery {

struct claim {
  message given;
  std::int64_t seq;
  std::int64_t token;
  wall_time claimed_at;
  duration backoff;
  std::optional<wall_time> held_since;

  [[nodiscard]] place where() const noexcept { return {ready_lane(given.priority), seq}; }
};

struct settlement {
  claim of;
  delivery_result result;
  next_step next;
};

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

inline std::int64_t newest_seq(sql_session& sql) {
  return sql.query("SELECT max(seq) FROM seawall_messages")[0].integer(0);
}

inline bool has_ready_up_to(sql_session& sql, std::string_view queue, std::int64_t seq) {
  return sql
      .query_one(
          "SELECT 1 FROM seawall_messages WHERE queue = $1 AND lane IN (0, 1, 2) AND due = 0 AND seq <= $2"
          " LIMIT 1",
          {queue, seq})
      .has_value();
}

struct search_result {
  std::optional<claim> found;
  bool exhausted = false;
};

/// The first ready message after `from`, or if there is none, the first of all.
inline std::optional<sql_row> lock_ready(sql_session& sql, std::string_view queue,
                                         std::optional<place> from) {
  for (; from && from->lane < lane::timed; from = place{from->lane + 1, 0}) {
    auto row = sql.query_one(
        "SELECT id, payload, subject, priority, attempts, enqueued_at, seq, claim, crashes, backoff, "
        "outdated,"
        " error, died_at FROM seawall_messages WHERE queue = $1 AND lane = $2 AND (due, seq) > (0, $3)"
        " ORDER BY due, seq LIMIT 1 {skip locked}",
        {queue, from->lane, from->seq});
    if (row) return row;
  }
  return sql.query_one(
      "SELECT id, payload, subject, priority, attempts, enqueued_at, seq, claim, crashes, backoff, outdated,"
      " error, died_at FROM seawall_messages WHERE queue = $1 AND lane <= 2 ORDER BY lane, due, seq LIMIT 1"
      " {skip locked}",
      {queue});
}

/// Claims what `lock_ready` finds, and puts away those before it that are not to be delivered. A message
/// newer than `horizon` is taken only while an older one is ready too, so that a pass comes to an end.
inline search_result claim_next(sql_session& sql, const redelivery_options& options,
                                const redelivery_rule& rule, std::int64_t horizon,
                                std::optional<place> from) {
  for (int put_away = 0; put_away < 100; ++put_away) {
    auto row = lock_ready(sql, options.name, from);
    if (!row) return {std::nullopt, true};
    const std::int64_t seq = row->integer(6);
    if (seq > horizon && !has_ready_up_to(sql, options.name, horizon)) return {std::nullopt, true};

    message given = take_message(*row);
    const bool crashed = row->integer(7) != 0;
    const std::int64_t crashes = crashed ? row->integer(8) + 1 : 0;
    const bool spent = given.attempt >= rule.max_attempts;
    const wall_time now = sql.now();
    if (row->integer(10) != 0) {
      finish(sql, seq, lane::superseded, now);
    } else if (crashed && (spent || crashes >= options.max_crashes)) {
      bury(sql, seq, dead_reason::crashed, "its worker died, or its handler outlasted the lease", now);
    } else if (spent || rule.has_expired(given, now)) {
      bury(sql, seq, spent ? dead_reason::max_attempts : dead_reason::max_age, row->bytes(11), now);
    } else {
      const auto token = static_cast<std::int64_t>(fresh_stream().next() | 1U);
      ++given.attempt;
      sql.execute(
          "UPDATE seawall_messages SET lane = 3, due = $2, claim = $3, attempts = $4, crashes = $5"
          " WHERE seq = $1",
          {seq, after(now, options.lease), token, given.attempt, crashes});
      const auto held_since = row->is_null(12) ? std::nullopt : std::optional(row->time(12));
      return {claim{std::move(given), seq, token, now, duration(row->integer(9)), held_since}};
    }
  }
  return {};
}

/// Does nothing the second time. Once the claim has passed to another worker, only a success still counts.
inline void settle(sql_session& sql, std::string_view queue, const settlement& done) {
  const claim& mine = done.of;
  // SQLite may have given `seq` to another message, if this one has been purged.
  const auto row = sql.query_one(
      "SELECT claim, outdated, lane FROM seawall_messages WHERE seq = $1 AND id = $2 AND enqueued_at = $3"
      " AND queue = $4 {for update}",
      {mine.seq, mine.given.id, mine.given.enqueued_at, queue});
  if (!row || row->integer(2) == lane::delivered) return;
  const bool is_ours = row->integer(0) == mine.token;
  const bool outdated = row->integer(1) != 0;
  const wall_time now = sql.now();

  if (done.next.what == next_step::kind::done) {
    // Another worker's claim is left to it, if a newer message may have to wait for that worker.
    const bool guards_subject = !is_ours && row->integer(0) != 0 && !mine.given.subject.empty();
    if (!guards_subject) finish(sql, mine.seq, lane::delivered, now);
  } else if (!is_ours) {
    return;
  } else if (outdated) {
    finish(sql, mine.seq, lane::superseded, now);
  } else if (done.next.what == next_step::kind::dead) {
    bury(sql, mine.seq, done.next.reason, done.result.error, now);
  } else if (done.next.what == next_step::kind::held) {
    hold(sql, mine.seq, mine.held_since.value_or(now), after(now, done.next.wait), done.result.error);
  } else if (done.next.what == next_step::kind::untouched) {
    sql.execute(
        "UPDATE seawall_messages SET lane = 2 - priority, due = 0, claim = 0, attempts = attempts - 1"
        " WHERE seq = $1",
        {mine.seq});
  } else {
    sql.execute(
        "UPDATE seawall_messages SET lane = 3, due = $2, claim = 0, backoff = $3, error = $4, died_at = NULL"
        " WHERE seq = $1",
        {mine.seq, after(now, done.next.wait), done.next.backoff, done.result.error});
  }

  if (is_ours && outdated) {
    sql.execute(
        "UPDATE seawall_messages SET lane = 2 - priority, due = 0 WHERE subject = $2 AND queue = $1"
        " AND (outdated = 0 OR claim <> 0) AND lane + 0 = 3 AND attempts = 0",
        {queue, mine.given.subject});
  }
}

}  // namespace seawall::detail::redelivery
