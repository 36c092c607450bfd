// Named leases, each held by one holder at a time and for a limited time.
//
//     const seawall::lease_table leases(store);
//     if (auto held = leases.acquire("report", "host-1", 30s)) {
//       write_report(held->token);
//       leases.release(*held);
//     }
//
// A holder can be paused past its lease without knowing it. So what it writes to must check its token with a
// `fence` or a `fence_table`.
//
// Thread-safe. A fault throws `store_error`, and a bad argument `std::invalid_argument`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "seawall/detail/check.hpp"
#include "seawall/durable/message.hpp"
#include "seawall/durable/store.hpp"

namespace seawall {

struct lease {
  static constexpr std::size_t max_name_bytes = 255;
  static constexpr std::size_t max_holder_bytes = 255;

  std::string name{};
  std::string holder{};  ///< for people to read: the token is what identifies a grant

  /// Above that of every earlier grant of this name. The first is 1.
  std::uint64_t token = 0;

  /// When it ends, on this process's monotonic clock: a deadline for calls. It errs on the early side.
  time_point deadline{};
};

class lease_table {
 public:
  /// Creates its table if need be.
  explicit lease_table(store where)
      : store_(std::move(where)), clock_(detail::store_access::local_clock(store_)) {
    // A row outlasts its lease, since it holds the last token.
    detail::require_schema(store_, "leases", 1, {R"(
      CREATE TABLE seawall_leases (
        name {bytes} PRIMARY KEY, holder {bytes} NOT NULL, token BIGINT NOT NULL, ends_at BIGINT NOT NULL))"});
  }

  /// The same table, for a caller who waits for the store only until `limit`.
  [[nodiscard]] lease_table within(wait_limit limit) const {
    lease_table limited = *this;
    limited.store_ = detail::store_access::within(store_, std::move(limit));
    return limited;
  }

  /// Nothing while the lease is held, be it by the same `holder`. It does not wait for the lease to end.
  /// Nothing, too, if the commit took so long that the new lease is over.
  [[nodiscard]] std::optional<lease> acquire(std::string_view name, std::string_view holder,
                                             any_duration length) const {
    detail::check_size("lease.holder", holder, 0, lease::max_holder_bytes);
    detail::check_positive("lease.length", length);
    if (current(name)) return std::nullopt;  // so that standbys, which ask again and again, only read
    time_point deadline;
    const auto token = detail::transact(store_, [&](detail::sql_session& sql) {
      const moment now = lock(sql, name);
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

  /// Makes it end `length` from now, with the same token. False if it has ended, be it while this waited for
  /// the store: acquire it again.
  [[nodiscard]] bool renew(lease& held, any_duration length) const {
    detail::check_positive("lease.length", length);
    // First, since a renewal that throws may have shortened the lease all the same.
    held.deadline = detail::smaller(held.deadline, detail::after(clock_->now(), length));
    const std::optional<time_point> moved_at = move_end(held, length);
    const time_point now = clock_->now();
    held.deadline = moved_at ? detail::after(*moved_at, length) : detail::smaller(held.deadline, now);
    return held.deadline > now;
  }

  /// False if it had ended already. A later grant is left alone.
  bool release(const lease& held) const { return move_end(held, std::nullopt).has_value(); }

  /// Nothing if nobody holds it.
  [[nodiscard]] std::optional<lease> current(std::string_view name) const {
    check_name(name);
    const auto read = [&](detail::sql_session& sql) -> std::optional<lease> {
      auto row = sql.query_one("SELECT holder, token, ends_at FROM seawall_leases WHERE name = $1", {name});
      if (!row) return std::nullopt;
      auto [holder, token, ends_at] = row->as<std::string, std::uint64_t, wall_time>();
      const moment now = read_time(sql);
      if (ends_at <= now.stored) return std::nullopt;
      return lease{std::string(name), std::move(holder), token,
                   detail::after(now.here, detail::until(now.stored, ends_at))};
    };
    return detail::transact(store_, read, detail::sql_intent::read);
  }

 private:
  struct moment {
    time_point here;
    wall_time stored;
  };

  static void check_name(std::string_view name) {
    detail::check_size("lease.name", name, 1, lease::max_name_bytes);
  }

  // Ours is read first, so that however long the store takes, a deadline is not late.
  [[nodiscard]] moment read_time(detail::sql_session& sql) const { return {clock_->now(), sql.now()}; }

  // Returns when the lock was won.
  [[nodiscard]] moment lock(detail::sql_session& sql, std::string_view name) const {
    sql.execute("SELECT 1 FROM seawall_leases WHERE name = $1 {for update}", {name});
    return read_time(sql);
  }

  // Returns when it was moved, or nothing if it had ended. With no `length` it ends before any time at all,
  // so that a clock that steps back cannot revive it.
  [[nodiscard]] std::optional<time_point> move_end(const lease& held, std::optional<duration> length) const {
    check_name(held.name);
    return detail::transact(store_, [&](detail::sql_session& sql) -> std::optional<time_point> {
      const moment now = lock(sql, held.name);
      const wall_time end = length ? detail::after(now.stored, *length) : wall_time::min();
      const std::int64_t moved = sql.execute(
          "UPDATE seawall_leases SET ends_at = $3 WHERE name = $1 AND token = $2 AND ends_at > $4",
          {held.name, held.token, end, now.stored});
      if (moved == 0) return std::nullopt;
      return now.here;
    });
  }

  store store_;
  std::shared_ptr<clock> clock_;
};

}  // namespace seawall
