// The rows of held messages: those whose handler was refused on this side, as by an open breaker.
//
// They are in the lane `timed`, with a `due` that counts from the lowest 64-bit number. So they have a part
// of the index to themselves, and release 1.0.0 takes them for due. `died_at` says since when a message has
// met only refusals.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <vector>

#include "seawall/durable/redelivery/table.hpp"

namespace seawall::detail::redelivery {

/// Where a message stands in the order of delivery.
struct place {
  std::int64_t lane = 0;  ///< the one that it has when it is ready
  std::int64_t seq = 0;

  friend std::strong_ordering operator<=>(const place&, const place&) = default;
};

constexpr std::int64_t ready_lane(priority rank) noexcept {
  return 2 - static_cast<int>(rank);
}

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
