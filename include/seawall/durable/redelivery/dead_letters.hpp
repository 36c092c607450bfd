// What can be done with the dead letters of a redelivery queue.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "seawall/durable/redelivery/table.hpp"

namespace seawall::detail::redelivery {

inline std::vector<dead_letter> list_dead(sql_session& sql, std::string_view queue, int limit, int skip) {
  std::vector<dead_letter> letters;
  for (sql_row& row :
       sql.query("SELECT id, payload, subject, priority, attempts, enqueued_at, reason, error, died_at"
                 " FROM seawall_messages WHERE queue = $1 AND lane = 4 ORDER BY due, seq LIMIT $2 OFFSET $3",
                 {queue, limit, skip})) {
    dead_letter& letter = letters.emplace_back();
    read_message(row, letter.message, letter.reason, letter.error, letter.died_at);
  }
  return letters;
}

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

}  // namespace seawall::detail::redelivery
