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

  /// Nothing while the lease is held, be it by the same `holder`. It does not wait for the lease to end.
  [[nodiscard]] std::optional<lease> acquire(std::string_view name, std::string_view holder,
                                             any_duration length) const {
    detail::check_size("lease.holder", holder, 0, lease::max_holder_bytes);
    const time_point deadline = deadline_after(length);
    if (current(name)) return std::nullopt;  // so that standbys, which ask again and again, only read
    const auto granted = detail::transact(store_, [&](detail::sql_session& sql) {
      const wall_time now = sql.now();
      return sql.query_one(R"(
        INSERT INTO seawall_leases AS earlier VALUES ($1, $2, 1, $3)
        ON CONFLICT (name) DO UPDATE SET holder = $2, token = earlier.token + 1, ends_at = $3
        WHERE earlier.ends_at <= $4 RETURNING token)",
                           {name, holder, detail::after(now, length), now});
    });
    if (!granted) return std::nullopt;
    return lease{std::string(name), std::string(holder), static_cast<std::uint64_t>(granted->integer(0)),
                 deadline};
  }

  /// Makes it end `length` from now, with the same token. False if it has ended: acquire it again.
  [[nodiscard]] bool renew(lease& held, any_duration length) const {
    const time_point deadline = deadline_after(length);
    // First, since a renewal that throws may have shortened the lease all the same.
    held.deadline = detail::smaller(held.deadline, deadline);
    const bool renewed = move_end(held, length);
    held.deadline = renewed ? deadline : detail::smaller(held.deadline, clock_->now());
    return renewed;
  }

  /// False if it had ended already. A later grant is left alone.
  bool release(const lease& held) const { return move_end(held, std::nullopt); }

  /// Nothing if nobody holds it.
  [[nodiscard]] std::optional<lease> current(std::string_view name) const {
    check_name(name);
    const time_point asked_at = clock_->now();
    const auto read = [&](detail::sql_session& sql) {
      return sql.query_one(
          "SELECT holder, token, ends_at - $2 FROM seawall_leases WHERE name = $1 AND ends_at > $2",
          {name, sql.now()});
    };
    auto row = detail::transact(store_, read, detail::sql_intent::read);
    if (!row) return std::nullopt;
    return lease{std::string(name), row->take_bytes(0), static_cast<std::uint64_t>(row->integer(1)),
                 detail::after(asked_at, duration(row->integer(2)))};
  }

 private:
  static void check_name(std::string_view name) {
    detail::check_size("lease.name", name, 1, lease::max_name_bytes);
  }

  // Read before the store's time is, so that however long the store takes, the deadline is not late.
  [[nodiscard]] time_point deadline_after(duration length) const {
    detail::check_positive("lease.length", length);
    return detail::after(clock_->now(), length);
  }

  // With no `length` it ends before any time at all, so that a clock that steps back cannot revive it.
  [[nodiscard]] bool move_end(const lease& held, std::optional<duration> length) const {
    check_name(held.name);
    return detail::transact(store_, [&](detail::sql_session& sql) {
      const wall_time now = sql.now();
      return sql.execute(
                 "UPDATE seawall_leases SET ends_at = $3 WHERE name = $1 AND token = $2 AND ends_at > $4",
                 {held.name, held.token, length ? detail::after(now, *length) : wall_time::min(), now}) != 0;
    });
  }

  store store_;
  std::shared_ptr<clock> clock_;
};

}  // namespace seawall
