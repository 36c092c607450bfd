// One worker's pass over what is due, and what a queue's passes share.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "seawall/durable/redelivery/claims.hpp"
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

/// What the copies of a redelivery queue share.
class queue_state : pinned {
 public:
  queue_state(store given_store, const redelivery_options& given)
      : where(std::move(given_store)), options(given), rule(given), limit(given.max_messages) {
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

/// Call `next` until it gives null, and `record` after each message. A result and the next claim share one
/// transaction.
class pass : pinned {
 public:
  pass(queue_state& queue, store callers_store, std::size_t limit)
      : queue_(queue), callers_store_(std::move(callers_store)), limit_(limit) {
    queue_.settle_kept(callers_store_);
    const bool adopts = queue_.lines.members() == 0;
    std::vector<place> strays;
    std::optional<wall_time> cutoff;
    for (bool more = true; more;) {
      more = transact(callers_store_, [&](sql_session& sql) {
        if (!cutoff) cutoff = sql.now();
        horizon_ = sql.query_value("SELECT max(seq) FROM seawall_messages").value();
        if (wake_due(sql, name(), *cutoff) || forget_old(sql, queue_.options, *cutoff)) return true;
        if (adopts) strays = list_held(sql, name());
        return false;
      });
    }
    cutoff_ = *cutoff;
    queue_.lines.adopt(strays);
    any_held_ = !adopts || !strays.empty();
    recorded_at_ = clock_->now();
    if (wants_more()) called_ = queue_.lines.call_firsts(recorded_at_);
  }

  [[nodiscard]] const message* next() {
    for (;;) {
      if (!wants_more() && !unsettled_) return end(true);
      turn_ = queue_.turns.turn();
      step_result made = try_or_handle([&] { return step(); },
                                       [&]() -> step_result {
                                         if (unsettled_) queue_.keep(std::move(*unsettled_));
                                         resume_unwinding();
                                       });
      update_lines(made.not_held);
      unsettled_.reset();
      is_first_step_ = false;
      current_ = std::move(made.search.found);
      if (current_) {
        started_ = clock_->now();
        return &current_->given;
      }
      if (made.search.exhausted && called_.empty()) return end(false);
    }
  }

  void record(delivery_result result) {
    const time_point ended = clock_->now();
    const duration took = until(std::exchange(recorded_at_, ended), ended);
    if (result.attempted) {
      ++attempted_;
    } else {
      spent_on_refusals_ += took;
    }
    if (result.was_cancelled()) {
      queue_.met_cancellation.store(true);
      is_stopping_ = !follows_cancellation_;
    }
    if (current_->held_since && !result.refused) queue_.lines.leave(current_->where(), called_);

    const bool is_retry = current_->given.attempt > 1 || current_->held_since;
    if (turn_) {
      queue_.turns.took_turn(current_->where(), took);
    } else if (is_retry && !result.judged.is_success()) {
      queue_.turns.retry_failed(took);
    }
    // The backoff may be the user's code, so it is asked outside the transaction, with a time worked out
    // here.
    const next_step step = decide(result, after(current_->claimed_at, until(started_, ended)));
    unsettled_ = settlement{std::move(*current_), std::move(result), step};
  }

  [[nodiscard]] std::size_t attempted() const noexcept { return attempted_; }

 private:
  struct step_result {
    search_result search{};
    std::vector<place> not_held{};  ///< of those that were called
  };

  [[nodiscard]] std::string_view name() const noexcept { return queue_.options.name; }

  /// Refusals do not count towards the limit, or few would get past a long backlog. Yet a caller who gives a
  /// limit wants to be able to stop.
  [[nodiscard]] bool has_time_for_refusals() const noexcept {
    return spent_on_refusals_ < std::chrono::seconds(1);
  }

  [[nodiscard]] bool wants_more() const noexcept {
    const bool is_unlimited = limit_ == std::numeric_limits<std::size_t>::max();
    return !is_stopping_ && attempted_ < limit_ && (is_unlimited || has_time_for_refusals()) &&
           !store_access::of(callers_store_).limit.is_reached();
  }

  [[nodiscard]] next_step decide(const delivery_result& result, wall_time now) const {
    const claim& mine = *current_;
    if (result.attempted) return queue_.rule.after_attempt(mine.given, result.judged, now, mine.backoff);
    if (is_stopping_) return {next_step::kind::untouched};
    const auto longest =
        larger<duration>(waiting_lines::paced(queue_.lines.members()), std::chrono::seconds(30));
    return queue_.rule.after_refusal(mine.given, result.judged.retry_after(), now,
                                     until(mine.held_since.value_or(now), now), longest);
  }

  step_result step() {
    // A result is recorded however impatient the caller, or its handler would run again.
    return transact(unsettled_ ? queue_.where : callers_store_, [&](sql_session& sql) {
      step_result made;
      if (unsettled_) settle(sql, name(), *unsettled_);
      for (const place who : called_) {
        if (!wake_held(sql, who.seq)) made.not_held.push_back(who);
      }
      if (!wants_more()) return made;

      if (is_first_step_) wake_overdue(sql);
      made.search = claim_next(sql, queue_.options, queue_.rule, horizon_, turn_);
      if (made.search.exhausted && has_time_for_refusals()) made.search.exhausted = !wake_overdue(sql);
      return made;
    });
  }

  bool wake_overdue(sql_session& sql) const {
    return any_held_ && wake_some_held(sql, name(), smaller(cutoff_, sql.now()));
  }

  /// After the commit, so that no other worker calls a message that is not yet held.
  void update_lines(const std::vector<place>& not_held) {
    if (unsettled_ && unsettled_->next.what == next_step::kind::held) {
      const rejection why{unsettled_->result.code, unsettled_->result.judged.retry_after()};
      queue_.lines.join(unsettled_->of.where(), refusal_cause::of(why, recorded_at_), recorded_at_);
    }
    called_.clear();
    for (const place who : not_held) {
      if (std::cmp_less(called_.size(), chunk)) queue_.lines.leave(who, called_);
    }
  }

  const message* end(bool is_behind) {
    queue_.turns.pass_ended(is_behind);
    return nullptr;
  }

  queue_state& queue_;
  const store callers_store_;  ///< with the caller's limit on waits
  const std::shared_ptr<clock> clock_ = store_access::of(queue_.where).local_clock();
  const std::size_t limit_;

  /// A cancellation is taken for a shutdown, and ends the pass. A worker that comes back after one is not
  /// shutting down, so it takes the next for a refusal of that message alone.
  const bool follows_cancellation_ = queue_.met_cancellation.exchange(false);
  bool is_stopping_ = false;

  // What was due at the start.
  std::int64_t horizon_ = 0;
  wall_time cutoff_;
  bool any_held_ = false;

  bool is_first_step_ = true;
  std::size_t attempted_ = 0;
  duration spent_on_refusals_{};
  time_point recorded_at_;
  std::vector<place> called_;  ///< held messages that the next step makes ready

  // The message in hand.
  std::optional<claim> current_;
  std::optional<place> turn_;
  time_point started_;
  std::optional<settlement> unsettled_;
};

}  // namespace seawall::detail::redelivery
