// Hedging: when an attempt is slow, starts another beside it. The first success wins and the others are
// cancelled. Only calls that are idempotent, or have an idempotency key, are hedged. While hedges mostly
// lose, they start later.
//
// Attempts overlap, so the operation may be invoked on several threads at once. A blocking call needs a
// thread pool inside the hedge.
#pragma once

#include <chrono>
#include <optional>
#include <utility>

#include "seawall/algorithms/recent_latency.hpp"
#include "seawall/algorithms/retry_budget.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/engine/frame.hpp"
#include "seawall/policies/hedge/hedge_score.hpp"

namespace seawall {

struct hedge_options {
  /// Includes the first attempt. At most 8.
  int max_attempts = 2;

  /// From the start of one attempt to the start of the next.
  any_duration delay = std::chrono::milliseconds(100);

  /// Once enough calls have been measured, the delay is this percentile of their latency: 0.95, say.
  std::optional<double> percentile{};

  /// Each call earns into it, and each hedge is paid from it.
  std::optional<retry_budget> budget{};
};

struct hedge_snapshot {
  duration delay{};  ///< what a call would wait now
};

namespace detail {

class hedge_rule {
 public:
  static constexpr int most_attempts = 8;

  /// One call's progress.
  struct cursor {
    time_point began;
    time_point last_began;
    time_point next_at = never;  ///< when another branch is due
    int started = 0;
    bool retried = false;  ///< in any branch, as is the next
    bool nested_retried = false;
    bool may_add = true;
    bool is_invited = false;  ///< the next branch costs no budget
    bool is_timed = false;    ///< the next branch is due to the delay, and not to a failure
    bool was_put_off = false;
    bool has_raced = false;  ///< a branch has been started for the delay
    bool decided = false;    ///< the call holds its result
  };

  explicit hedge_rule(const hedge_options& options) : options_(options) {
    check_between("hedge.max_attempts", options.max_attempts, 1, most_attempts);
    check_not_negative("hedge.delay", options.delay);
    if (options.percentile) {
      latency_ = share<recent_latency>(recent_latency::checked("hedge.percentile", *options.percentile));
    }
  }

  /// Before any call: shares what `earlier` has measured, if the percentile is the same.
  void go_on_from(const hedge_rule& earlier) noexcept {
    if (options_.percentile == earlier.options_.percentile) latency_ = earlier.latency_;
  }

  [[nodiscard]] bool applies_to(const frame& call) const noexcept {
    return options_.max_attempts > 1 && call.scope().repeatable();
  }

  /// Null if it has none.
  [[nodiscard]] budget_rule* budget() const noexcept {
    return options_.budget ? &budget_access::rule(*options_.budget) : nullptr;
  }

  [[nodiscard]] duration delay() const noexcept {
    return latency_ ? latency_->estimate().value_or(options_.delay) : duration(options_.delay);
  }

  /// A branch starts now.
  void started(cursor& progress, const frame& call) const noexcept {
    const time_point now = call.now();
    if (++progress.started == 1) progress.began = now;
    progress.last_began = now;
    progress.has_raced = progress.has_raced || progress.is_timed;
    progress.is_timed = true;
    progress.may_add = progress.started < options_.max_attempts;
    progress.next_at = progress.may_add ? after(now, delay()) : never;
  }

  /// A branch has ended, and the call holds its result.
  void ended(cursor& progress, frame& call, bool is_first) const noexcept {
    call.recall();
    const call_record& result = call.result;
    progress.next_at = never;
    progress.is_timed = false;
    progress.decided = !result.has(fact::not_final);
    if (progress.decided) keep_score(progress, call, !is_first);
    progress.retried = progress.retried || result.retried;
    progress.nested_retried = progress.nested_retried || result.nested_retried;
    // Whoever has asked for a pause gets it, and so does a dependency that has had its retries.
    const verdict last = result.judgement();
    if (asks_for_pause(last) || result.nested_retried || !last.may_repeat()) progress.may_add = false;
    if (!progress.may_add || was_stopped_here(last)) return;
    progress.next_at = call.now();
    progress.is_invited = result.is_invitation();
  }

  /// The call has failed. A retry outside must also know of the retries in the branches that ended earlier.
  void failed(const cursor& progress, frame& call) const noexcept {
    if (!progress.decided && !call.cancelled()) keep_score(progress, call, false);
    call_record& result = call.result;
    result.retried = result.retried || progress.retried;
    result.nested_retried = result.nested_retried || progress.nested_retried;
    call.recall();
  }

  /// Whether to start another branch now. If so it has been paid for.
  bool wants_another(cursor& progress, const frame& call) const {
    if (!call.env().time.has_reached(progress.next_at)) return false;
    progress.next_at = never;
    if (call.cancelled() || call.out_of_time() || !has_somewhere_to_go(call)) return false;
    if (progress.is_timed && score_.is_backing_off() && put_off(progress, call)) return false;
    const bool paid = std::exchange(progress.is_invited, false) || budget() == nullptr || budget()->spend();
    call.notify(paid ? event_kind::hedge_started : event_kind::hedge_refused,
                until(progress.began, call.now()));
    return paid;
  }

  /// The first branch has succeeded, or has been overtaken. In that case it would have taken longer, but it
  /// has passed the percentile, and to leave it out would pull the delay ever lower.
  void measure(const cursor& progress, const frame& call) const noexcept {
    if (latency_) latency_->record(until(progress.began, call.now()));
  }

  [[nodiscard]] hedge_snapshot snapshot() const noexcept { return {score_.stretched(delay())}; }

 private:
  void keep_score(const cursor& progress, const frame& call, bool by_later_branch) const noexcept {
    if (by_later_branch) {
      if (progress.has_raced) score_.won();
    } else if (progress.has_raced || score_.is_backing_off()) {
      const duration took = until(progress.began, call.now());
      if (progress.has_raced) score_.lost(took);
      score_.measure(took, progress.decided);
    }
  }

  /// The usual latency may rise while the call waits, so this is asked again each time the hedge is due.
  bool put_off(cursor& progress, const frame& call) const noexcept {
    const time_point due = after(progress.last_began, score_.stretched(delay()));
    if (due <= call.now() || (!progress.was_put_off && score_.is_trial())) return false;
    progress.was_put_off = true;
    progress.next_at = due;
    return true;
  }

  /// Also from what branches that are still running have done and been told.
  static bool has_somewhere_to_go(const frame& call) noexcept {
    const call_notes& notes = *call.notes();
    const time_point now = call.now();
    return !call.result.only_once && !notes.is_claimed() && !notes.endpoints.is_closed() &&
           notes.endpoints.pause_of(call.scope().endpoint, now) == duration::zero() &&
           !notes.endpoints.is_round_over(call.depth(), call.scope().endpoint, now);
  }

  hedge_options options_;
  shared<recent_latency> latency_;
  mutable hedge_score score_;
};

}  // namespace detail

/// Copies share what has been measured. Thread-safe.
class hedge : public detail::policy_handle<detail::hedge_rule> {
 public:
  explicit hedge(const hedge_options& options = {})
      : policy_handle(detail::share<detail::hedge_rule>(options)) {}

  [[nodiscard]] hedge_snapshot snapshot() const noexcept { return rule().snapshot(); }
};

}  // namespace seawall
