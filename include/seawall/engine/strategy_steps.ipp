// The limits that hold whatever a strategy says.
#pragma once

#include <utility>

#include "seawall/core/call_notes.hpp"
#include "seawall/engine/strategy_steps.hpp"

namespace seawall::detail {

SEAWALL_COLD void announce(const frame& call, const decided& made) {
  if (made.event == nullptr || !call.env().listening) return;
  event happened = call.describe(event_kind::custom);
  happened.name = made.event;
  notify_listeners(call.env(), happened, call.scope().options);
}

SEAWALL_COLD step stop_repeating(frame& call, stop_reason reason) {
  call.result.why_stopped = reason;
  call.notify(event_kind::retry_stopped);
  return step::outward;
}

inline step wait_to(strategy_progress::waits_to next, call_machine& call, strategy_progress& progress,
                    time_point limit) {
  progress.next = next & 3U;
  call.new_place(waiting_for::time);
  return call.wait_until(limit);
}

inline bool has_another_turn(strategy_progress& progress, int max_runs) noexcept {
  return static_cast<int>(++progress.extra_turns) < max_runs;
}

/// A substitute may be another call's whole outcome. What this call has done stays on its record.
inline void keep_history(call_record& record, result_before seen) noexcept {
  record.attempts = seen.attempts;
  record.maybe_applied = record.maybe_applied || seen.maybe_applied;
  record.only_once = record.only_once || seen.only_once;
  record.retried = seen.retried;
  record.nested_retried = seen.nested_retried;
  record.from_fallback = record.has_value || !record.is_rejection();
}

/// A substitute is judged like any value. If it fails too, the dependency is no more to blame than it was.
SEAWALL_COLD void judge_substitute(call_machine& call, result_before seen) {
  constexpr unsigned whose_fault = fact::blame | fact::local;
  call_record& record = call.result;
  keep_history(record, seen);
  if (record.has_value && !call.guarded([&] { record.judge(call.classify()); })) return;
  if (record.ok()) return;
  const verdict failure = amended(record.judgement(), seen.facts & whose_fault, whose_fault);
  // A dependency that has given its answer has not invited another try.
  const bool is_uninvited = (seen.facts & fact::not_final) == 0 && failure.may_repeat();
  record.amend(is_uninvited ? amended(failure, fact::overload) : failure);
}

/// Its wait is over.
SEAWALL_COLD step run_again(call_machine& call) {
  call_record& result = call.result;
  const bool has_failed = !result.ok();
  if (!call.may_go_on())
    return stop_repeating(call,
                          result.code == errc::cancelled ? stop_reason::cancelled : stop_reason::deadline);
  result.begin_again();
  if (has_failed) result.retried = result.attempts > 0;
  call.scope().children_said.store(0, relaxed);
  if (call_notes* const notes = call.notes()) notes->endpoints.start_round(call.depth());
  return step::inward;
}

SEAWALL_COLD step repeat(call_machine& call, strategy_progress& progress, duration wait, int max_runs) {
  call.recall();
  if (call.result.code == errc::cancelled) return stop_repeating(call, stop_reason::cancelled);
  if (!call.is_safe_to_repeat()) return stop_repeating(call, stop_reason::not_idempotent);
  if (forbids_more(call.result.judgement())) return stop_repeating(call, stop_reason::not_retryable);
  if (!has_another_turn(progress, max_runs)) return stop_repeating(call, stop_reason::max_attempts);
  wait = larger(wait, call.result.retry_after);
  const time_point start = after(call.now(), wait);
  if (start >= call.deadline()) return stop_repeating(call, stop_reason::deadline);

  call.drop_value();  // it may hold a connection
  call.notify(event_kind::retry_scheduled, wait);
  return call.now() >= start ? run_again(call) : wait_to(strategy_progress::repeat, call, progress, start);
}

SEAWALL_COLD_SOURCE step follow_before(call_machine& call, strategy_progress& progress, const decided& made,
                                       int max_runs) {
  announce(call, made);
  const bool runs = made.next == choice::run;
  if (runs && made.wait == duration::zero()) return step::inward;
  const bool asks_again = made.next == choice::ask_again && has_another_turn(progress, max_runs);
  if (!runs && !asks_again) {  // there is no result to finish with
    call.refuse({made.code, made.wait});
    return step::outward;
  }
  call.result.was_kept_waiting = true;
  if (!call.may_go_on()) return step::outward;
  const step next = wait_to(runs ? strategy_progress::start : strategy_progress::ask_before, call, progress,
                            smaller(after(call.now(), made.wait), call.deadline()));
  const bool is_first_wait = progress.extra_turns == (asks_again ? 1 : 0);
  if (is_first_wait) call.notify(event_kind::queued, made.wait);
  return next;
}

SEAWALL_COLD_SOURCE step follow_after(call_machine& call, strategy_progress& progress, const decided& made,
                                      result_before seen, int max_runs) {
  if (call.result.replaced.is_set) judge_substitute(call, seen);
  call.result.was_denied = seen.was_denial;
  if (seen.was_cancelled && call.result.code != errc::cancelled) call.cancel();
  announce(call, made);
  if (made.next == choice::run) return repeat(call, progress, made.wait, max_runs);
  if (made.next == choice::give_up) return stop_repeating(call, made.reason);
  if (made.next == choice::finish || seen.was_cancelled) return step::outward;
  if (made.next == choice::refuse) {
    call.drop_value();
    call.refuse({made.code, made.wait});
    if ((seen.facts & fact::no_effect) == 0) call.result.amend(with_effect(call.result.judgement()));
    return step::outward;
  }
  const time_point again = after(call.now(), made.wait);
  if (again >= call.deadline()) return stop_repeating(call, stop_reason::deadline);
  if (!has_another_turn(progress, max_runs)) return stop_repeating(call, stop_reason::max_attempts);
  return wait_to(strategy_progress::ask_after, call, progress, again);
}

SEAWALL_COLD_SOURCE std::optional<step> end_strategy_wait(call_machine& call,
                                                          const strategy_progress& progress) {
  if (progress.next == strategy_progress::repeat) return run_again(call);
  if (progress.next == strategy_progress::ask_after) {
    if (!call.cancelled()) return std::nullopt;
    if (!call.result.ok()) call.cancel();  // a success has had its effect, and is not hidden
    return stop_repeating(call, stop_reason::cancelled);
  }
  if (!call.may_go_on()) return step::outward;
  return progress.next == strategy_progress::start ? std::optional(step::inward) : std::nullopt;
}

}  // namespace seawall::detail
