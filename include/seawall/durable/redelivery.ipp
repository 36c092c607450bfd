// The members of a `redelivery_queue`, and what they do with its dead letters.
#pragma once

#include <cstdint>

#include "seawall/durable/redelivery.hpp"
#include "seawall/durable/redelivery/pass.hpp"

namespace seawall {
namespace detail::redelivery {

/// Changes the dead letter with this id, and returns whether there was one to change.
using dead_letter_action = bool (*)(sql_session& sql, std::string_view queue, std::string_view id);

inline bool replay_dead(sql_session& sql, std::string_view queue, std::string_view id) {
  return 0 !=
         sql.execute(
             "UPDATE seawall_messages SET lane = 2 - priority, enqueued_at = $3, attempts = 0, crashes = 0,"
             " backoff = 0, reason = NULL, died_at = NULL, error = NULL"
             " WHERE queue = $1 AND id = $2 AND lane + 0 = 4 AND outdated = 0",
             {queue, id, sql.now()});
}

inline bool purge_dead(sql_session& sql, std::string_view queue, std::string_view id) {
  return 0 != sql.execute("DELETE FROM seawall_messages WHERE queue = $1 AND id = $2 AND lane + 0 = 4",
                          {queue, id});
}

inline bool for_one_dead(const store& where, std::string_view queue, std::string_view id,
                         dead_letter_action action) {
  check_size("message.id", id, 0, message::max_id_bytes);
  return transact(where, [&](sql_session& sql) { return action(sql, queue, id); });
}

/// Meets each dead letter at most once, though it die again meanwhile. Returns how many were changed.
inline std::size_t for_all_dead(const store& where, std::string_view queue, dead_letter_action action) {
  struct progress {
    std::int64_t reached = 0;
    std::size_t changed = 0;
    bool finished = false;
  } so_far;
  while (!so_far.finished) {
    so_far = transact(where, [&](sql_session& sql) {
      auto rows = sql.query(
          "SELECT seq, id FROM seawall_messages WHERE queue = $1 AND lane = 4 AND due = 0 AND seq > $2"
          " ORDER BY seq LIMIT $3",
          {queue, so_far.reached, chunk});
      progress now = so_far;
      for (sql_row& row : rows) {
        const auto [seq, id] = row.as<std::int64_t, std::string>();
        now.reached = seq;
        if (action(sql, queue, id)) ++now.changed;
      }
      now.finished = static_cast<std::int64_t>(rows.size()) < chunk;
      return now;
    });
  }
  return so_far.changed;
}

}  // namespace detail::redelivery

SEAWALL_COLD_SOURCE redelivery_queue::redelivery_queue(store where, const redelivery_options& options)
    : state_(std::make_shared<detail::redelivery::queue_state>(where, options)), where_(std::move(where)) {}

SEAWALL_SOURCE std::size_t redelivery_queue::enqueue_all(std::span<const message> batch) const {
  detail::check_batch(batch);
  return detail::transact(where_, [&](detail::sql_session& sql) {
    const std::size_t added = detail::redelivery::add(sql, state_->options.name, batch, state_->limit);
    // An earlier commit of this id may have given up on a standby, and a commit that has written nothing
    // would not wait for one. A lock counts as a write.
    if (added == 0 && !batch.empty()) {
      sql.execute("SELECT 1 FROM seawall_messages WHERE queue = $1 AND id = $2 {skip locked}",
                  {state_->options.name, batch.front().id});
    }
    return added;
  });
}

SEAWALL_SOURCE std::size_t redelivery_queue::enqueue_all(const open_transaction& open,
                                                         std::span<const message> batch) const {
  detail::check_batch(batch);
  return detail::transact(where_, open, [&](detail::sql_session& sql) {
    return detail::redelivery::add(sql, state_->options.name, batch, state_->limit);
  });
}

SEAWALL_SOURCE std::size_t redelivery_queue::deliver(const detail::delivery_function& handler,
                                                     std::size_t limit) const {
  const auto state = state_;  // the handler may assign to this queue
  detail::redelivery::pass round(*state, where_, limit);
  while (const message* const due = round.next()) round.record(handler(*due));
  return round.attempted();
}

SEAWALL_SOURCE std::vector<dead_letter> redelivery_queue::dead_letters(int limit, int skip) const {
  detail::check_dead_letter_page(limit, skip);
  const auto list = [&](detail::sql_session& sql) {
    return sql.query(
        "SELECT id, payload, subject, priority, attempts, enqueued_at, reason, error, died_at"
        " FROM seawall_messages WHERE queue = $1 AND lane = 4 ORDER BY due, seq LIMIT $2 OFFSET $3",
        {state_->options.name, limit, skip});
  };
  std::vector<dead_letter> letters;
  for (detail::sql_row& row : detail::transact(where_, list, detail::sql_intent::read)) {
    dead_letter& letter = letters.emplace_back();
    detail::redelivery::read_message(row, letter.message, letter.reason, letter.error, letter.died_at);
  }
  return letters;
}

SEAWALL_SOURCE bool redelivery_queue::replay(std::string_view id) const {
  return detail::redelivery::for_one_dead(where_, state_->options.name, id, detail::redelivery::replay_dead);
}

SEAWALL_SOURCE std::size_t redelivery_queue::replay_all() const {
  return detail::redelivery::for_all_dead(where_, state_->options.name, detail::redelivery::replay_dead);
}

SEAWALL_SOURCE bool redelivery_queue::purge(std::string_view id) const {
  return detail::redelivery::for_one_dead(where_, state_->options.name, id, detail::redelivery::purge_dead);
}

SEAWALL_SOURCE std::size_t redelivery_queue::purge_all() const {
  return detail::redelivery::for_all_dead(where_, state_->options.name, detail::redelivery::purge_dead);
}

SEAWALL_SOURCE redelivery_snapshot redelivery_queue::snapshot() const {
  const auto count = [&](detail::sql_session& sql) {
    return sql.query("SELECT lane, count(*) FROM seawall_messages WHERE queue = $1 GROUP BY lane",
                     {state_->options.name});
  };
  redelivery_snapshot counts;
  for (detail::sql_row& row : detail::transact(where_, count, detail::sql_intent::read)) {
    const auto [in_lane, rows] = row.as<std::int64_t, std::size_t>();
    switch (in_lane) {
      case detail::redelivery::lane::dead: counts.dead = rows; break;
      case detail::redelivery::lane::delivered: counts.delivered = rows; break;
      case detail::redelivery::lane::superseded: counts.superseded = rows; break;
      default: counts.waiting += rows;
    }
  }
  return counts;
}

}  // namespace seawall
