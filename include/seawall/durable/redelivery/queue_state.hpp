// What the copies of a redelivery queue share.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "seawall/durable/redelivery/claims.hpp"
#include "seawall/durable/redelivery/held.hpp"
#include "seawall/durable/redelivery/intake.hpp"
#include "seawall/durable/redelivery/lines.hpp"

namespace seawall::detail::redelivery {

/// Keeps messages that fail again and again from taking all of the workers' time. Thread-safe.
///
/// The oldest goes first, so when retries come due faster than they fail, nothing behind them would ever have
/// a turn. While the workers are behind, the time that failed retries take is therefore given once more to
/// the other ready messages, in rotation.
class rotation {
 public:
  /// Where to look for the next message, if it is the rotation's turn.
  [[nodiscard]] std::optional<place> turn() const {
    const std::lock_guard lock(mutex_);
    return owed_ > duration::zero() ? std::optional(reached_) : std::nullopt;
  }

  void took_turn(place who, duration took) {
    const std::lock_guard lock(mutex_);
    reached_ = who;
    owed_ -= smaller(owed_, larger(took, duration(1)));
  }

  void retry_failed(duration took) {
    const std::lock_guard lock(mutex_);
    if (is_behind_) owed_ += larger(took, duration(1));
  }

  /// `is_behind` says that a pass was cut short, and may have left ready messages.
  void pass_ended(bool is_behind) {
    const std::lock_guard lock(mutex_);
    is_behind_ = is_behind;
    if (!is_behind) owed_ = {};
  }

 private:
  mutable std::mutex mutex_;
  bool is_behind_ = false;
  duration owed_{};
  place reached_;
};

class queue_state : pinned {
 public:
  queue_state(store given_store, const redelivery_options& given)
      : where(std::move(given_store)),
        options(given),
        rule{given.backoff, given.max_attempts, given.max_age},
        limit(given.max_messages) {
    rule.check();
    check_positive("redelivery.lease", options.lease);
    check_at_least("redelivery.max_crashes", options.max_crashes, 1);
    check_not_negative("redelivery.retention", options.retention);
    check_at_least("redelivery.max_messages", options.max_messages, 1);
    check_size("redelivery.name", options.name, 1, 255);
    require_table(where);
  }

  /// Keeps a result that the store did not take, so that its handler need not run again. No pass starts while
  /// one is kept, so there is at most one for each thread.
  void keep(settlement done) {
    const std::lock_guard lock(mutex_);
    kept_.push_back(std::make_shared<const settlement>(std::move(done)));
  }

  /// Workers do not wait for each other here, or each would add a hung store's timeout to the next one's.
  void settle_kept(const store& callers_store) {
    std::unique_lock lock(mutex_);
    while (!kept_.empty()) {
      const std::shared_ptr<const settlement> done = kept_.back();
      lock.unlock();
      transact(callers_store, [&](sql_session& sql) { settle(sql, options.name, *done); });
      lock.lock();
      std::erase(kept_, done);
    }
  }

  const store where;
  const redelivery_options options;
  const redelivery_rule rule;
  size_limit limit;
  waiting_lines lines;
  rotation turns;
  atomic<bool> met_cancellation{false};  ///< since a pass last started

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const settlement>> kept_;
};

}  // namespace seawall::detail::redelivery
