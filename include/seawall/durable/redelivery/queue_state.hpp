// What the copies of a redelivery queue share, and one worker's pass over what is due.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "seawall/durable/redelivery/claims.hpp"
#include "seawall/durable/redelivery/intake.hpp"

namespace seawall::detail::redelivery {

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
  void hold(settlement done) {
    const std::lock_guard lock(mutex_);
    held_.push_back(std::make_shared<const settlement>(std::move(done)));
  }

  /// Workers do not wait for each other here, or each would add a hung store's timeout to the next one's.
  void settle_held(const store& callers_store) {
    std::unique_lock lock(mutex_);
    while (!held_.empty()) {
      const std::shared_ptr<const settlement> done = held_.back();
      lock.unlock();
      transact(callers_store, [&](sql_session& sql) { settle(sql, options.name, *done); });
      lock.lock();
      std::erase(held_, done);
    }
  }

  const store where;
  const redelivery_options options;
  const redelivery_rule rule;
  size_limit limit;

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const settlement>> held_;
};

/// Call `next` until it gives null, and `record` after each message. A result and the next claim share one
/// transaction.
class pass : pinned {
 public:
  pass(queue_state& queue, store callers_store, std::size_t limit)
      : queue_(queue), callers_store_(std::move(callers_store)), limit_(limit) {
    queue_.settle_held(callers_store_);
    std::optional<wall_time> cutoff;
    for (bool more = true; more;) {
      more = transact(callers_store_, [&](sql_session& sql) {
        if (!cutoff) cutoff = sql.now();
        horizon_ = newest_seq(sql);
        return wake_due(sql, queue_.options.name, *cutoff) || forget_old(sql, queue_.options, *cutoff);
      });
    }
  }

  [[nodiscard]] const message* next() {
    for (;;) {
      const bool wants_more =
          !paused_ && attempted_ < limit_ && !store_access::limit(callers_store_).is_reached();
      if (!wants_more && !unsettled_) return nullptr;
      search_result search = try_or_handle([&] { return step(wants_more); },
                                           [&]() -> search_result {
                                             if (unsettled_) queue_.hold(std::move(*unsettled_));
                                             resume_unwinding();
                                           });
      unsettled_.reset();
      current_ = std::move(search.found);
      if (current_) {
        started_ = clock_->now();
        return &current_->given;
      }
      if (search.exhausted) return nullptr;
    }
  }

  void record(delivery_result result) {
    // The backoff may be the user's code, so it is asked outside the transaction, with a time worked out
    // here.
    const wall_time now = after(current_->claimed_at, until(started_, clock_->now()));
    const next_step step = queue_.rule.decide(current_->given, result, now, current_->backoff);
    if (result.attempted) ++attempted_;
    paused_ = result.refused;
    unsettled_ = settlement{std::move(*current_), std::move(result), step};
  }

  [[nodiscard]] std::size_t attempted() const noexcept { return attempted_; }

 private:
  search_result step(bool wants_more) {
    // A result is recorded however impatient the caller, or its handler would run again.
    return transact(unsettled_ ? queue_.where : callers_store_, [&](sql_session& sql) {
      if (unsettled_) settle(sql, queue_.options.name, *unsettled_);
      if (!wants_more) return search_result{std::nullopt, true};
      return claim_next(sql, queue_.options, queue_.rule, horizon_);
    });
  }

  queue_state& queue_;
  const store callers_store_;  ///< with the caller's limit on waits
  const std::shared_ptr<clock> clock_ = store_access::local_clock(queue_.where);
  const std::size_t limit_;
  std::size_t attempted_ = 0;
  std::int64_t horizon_ = 0;
  bool paused_ = false;
  time_point started_;
  std::optional<claim> current_;
  std::optional<settlement> unsettled_;
};

}  // namespace seawall::detail::redelivery
