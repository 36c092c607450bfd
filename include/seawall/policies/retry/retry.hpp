// Retry: runs the inside again after a transient failure, while that is safe and there is time for it.
#pragma once

#include <chrono>
#include <optional>

#include "seawall/algorithms/backoff.hpp"
#include "seawall/algorithms/retry_budget.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/engine/frame.hpp"

namespace seawall {

struct retry_options {
  /// Includes the first attempt.
  int max_attempts = 3;

  seawall::backoff backoff = full_jitter(std::chrono::milliseconds(100), std::chrono::seconds(10));

  /// Gives up rather than wait longer than this. If unset it is 60 s, and applies only to a verdict's
  /// `retry_after`: a backoff has its own cap.
  std::optional<any_duration> max_retry_after{};

  /// No attempt starts later than this after the first.
  any_duration max_elapsed = duration::max();

  /// Also retries when a policy inside refuses the attempt.
  bool retry_rejections = false;

  /// Also retries an attempt in which a nested call has retried in vain. The attempts then multiply.
  bool retry_nested = false;

  /// Each call earns into it, and each retry is paid from it.
  std::optional<retry_budget> budget{};
};

namespace detail {

class retry_rule : public idle_when_healthy {
 public:
  /// One call's progress.
  struct cursor {
    time_point give_up_at = never;
    duration last_backoff{};
    int tries = 0;  ///< unlike attempts, includes those refused inside
  };

  explicit retry_rule(const retry_options& options) : options_(options) {
    check_at_least("retry.max_attempts", options.max_attempts, 1);
    if (options.max_retry_after) check_not_negative("retry.max_retry_after", *options.max_retry_after);
    check_not_negative("retry.max_elapsed", options.max_elapsed);
  }

  /// A call starts now. Returns when it must give up.
  [[nodiscard]] SEAWALL_INLINE time_point begin(const environment& env) const noexcept {
    if (options_.max_elapsed == duration::max()) [[likely]] {
      return never;
    }
    return after(env.time.now(), options_.max_elapsed);
  }

  SEAWALL_INLINE bool quick_enter(quick_call& call, quick_note& note) const noexcept {
    if (budget() != nullptr) budget()->earn_once(call.earned);
    note = to_note(begin(call.env));
    return true;
  }

  /// Null if it has none.
  [[nodiscard]] SEAWALL_INLINE budget_rule* budget() const noexcept {
    return options_.budget ? &budget_access::rule(*options_.budget) : nullptr;
  }

  /// The inside has failed. Returns when to try again, having discarded the result; or nothing, to give up.
  SEAWALL_COLD std::optional<time_point> plan(cursor& progress, frame& call) const {
    ++progress.tries;
    call.recall();
    stop_reason reason = reason_not_to_retry(progress, call);
    if (reason != stop_reason::none) return give_up(call, reason);
    if (!draw_backoff(progress, call)) return give_up(call, stop_reason::backoff_threw);

    const duration wait = larger(progress.last_backoff, call.result.retry_after);
    const time_point start = after(call.now(), wait);
    reason = reason_not_to_wait(progress, call, wait, start);
    if (reason != stop_reason::none) return give_up(call, reason);

    // Last, so that a retry that would not be made anyway costs nothing.
    if (budget() != nullptr && !call.result.is_invitation() && !budget()->spend()) {
      return give_up(call, stop_reason::budget);
    }

    call.drop_value();  // it may hold a connection
    call.notify(event_kind::retry_scheduled, wait);
    return start;
  }

  /// The wait has ended, on time or early. Returns whether to run the inside again.
  SEAWALL_COLD static bool resume(frame& call) {
    call_record& result = call.result;
    if (!call.may_go_on()) {
      give_up(call, result.code == errc::cancelled ? stop_reason::cancelled : stop_reason::deadline);
      return false;
    }
    result.begin_again();
    result.retried = result.attempts > 0;
    call.scope().children_said.store(0, relaxed);
    if (call_notes* const notes = call.notes()) notes->endpoints.start_round(call.depth());
    return true;
  }

 private:
  stop_reason reason_not_to_retry(const cursor& progress, const frame& call) const noexcept {
    const call_record& result = call.result;
    if (result.code == errc::cancelled) return stop_reason::cancelled;
    if (!result.has(fact::may_pass)) return stop_reason::not_retryable;
    if (result.code == errc::timed_out && call.out_of_time()) {
      return stop_reason::deadline;
    }
    if (result.has(fact::local) && !options_.retry_rejections) return stop_reason::rejected;
    if (!call.is_safe_to_repeat()) return stop_reason::not_idempotent;
    if (result.nested_retried && !options_.retry_nested) return stop_reason::nested_retries;
    return progress.tries < options_.max_attempts ? stop_reason::none : stop_reason::max_attempts;
  }

  stop_reason reason_not_to_wait(const cursor& progress, const frame& call, duration wait,
                                 time_point start) const noexcept {
    const bool too_long = options_.max_retry_after ? wait > *options_.max_retry_after
                                                   : call.result.retry_after > std::chrono::seconds(60);
    if (too_long) return stop_reason::max_retry_after;
    if (start > progress.give_up_at) return stop_reason::max_elapsed;
    return start < call.deadline() ? stop_reason::none : stop_reason::deadline;
  }

  bool draw_backoff(cursor& progress, frame& call) const {
    const backoff_input input{progress.tries, progress.last_backoff, call.env().next_stream()};
    const std::exception_ptr error =
        exception_from([&] { progress.last_backoff = backoff_access::wait(options_.backoff, input); });
    if (error) call.replace_with(error);
    return !error;
  }

  static std::optional<time_point> give_up(frame& call, stop_reason reason) {
    call.result.why_stopped = reason;
    call.notify(event_kind::retry_stopped);
    return std::nullopt;
  }

  retry_options options_;
};

}  // namespace detail

class retry : public detail::policy_handle<detail::retry_rule> {
 public:
  explicit retry(const retry_options& options = {})
      : policy_handle(detail::share<detail::retry_rule>(options)) {}
};

}  // namespace seawall
