// The rules for how a call and each of its attempts begin and end, for every driver.
// A step that returns bool says whether to go on (at a beginning) or whether the result is ok (at an end).
#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include "seawall/core/classify.hpp"
#include "seawall/core/frame.hpp"
#include "seawall/core/outcome.hpp"
#include "seawall/policies/fallback.hpp"

namespace seawall::detail {

/// User code that says nothing about the dependency threw, such as a classifier: the caller's own mistake.
SEAWALL_COLD bool callers_code_threw(frame& call, const std::exception_ptr& error) noexcept {
  call.replace_with(error);
  call.result.judge(verdict::ignored());
  return false;
}

/// Asked before each gate and each attempt. Without options a call cannot be cancelled, and has no deadline
/// that it could have passed without waiting.
SEAWALL_INLINE bool may_start(frame& call) {
  return call.options == nullptr || call.may_go_on();
}

SEAWALL_INLINE bool begin_attempt(frame& call) {
  if (!may_start(call)) return false;
  call.attempt.store(++call.result.attempts, relaxed);
  return true;
}

/// Whether an attempt leaves anything to do beyond noting a success.
SEAWALL_INLINE bool is_eventful(const frame& call) noexcept {
  return call.options != nullptr || call.reported || call.result.exception ||
         call.resources.load(relaxed) != nullptr;
}

SEAWALL_NOINLINE bool end_attempt(frame& call, verdict judged) {
  call_record& result = call.result;
  call.release_resources();
  call.reported.reset();
  if (result.has_value) result.exception = nullptr;  // an earlier attempt's
  result.judge(judged);
  result.maybe_applied = result.maybe_applied || judged.kind() != verdict_kind::not_sent;
  result.nested_retried = call.child_retried.load(relaxed);

  if (!result.ok()) {
    if (call.cancelled()) call.cancel();
    call.notify(event_kind::attempt_failed);
  }
  // Checked here, and not around the whole pipeline, so that a fallback can answer it.
  if (call.env.time.has_reached(call.callers_deadline())) call.came_late(call.keeps_late_values);
  return result.ok();
}

SEAWALL_COLD bool classifier_threw(frame& call, const std::exception_ptr& error) {
  call.replace_with(error);
  return end_attempt(call, verdict::ignored());
}

SEAWALL_COLD bool attempt_threw(frame& call, const std::exception_ptr& error) {
  call.replace_with(error);
  if (call.reported) return end_attempt(call, *call.reported);
  verdict judged = verdict::transient();
  if (call.env.classify_exception) {
    const std::exception_ptr mistake = exception_from([&] { judged = call.env.classify_exception(error); });
    if (mistake) return classifier_threw(call, mistake);
  } else {
    judged = exception_verdict(error);
  }
  return end_attempt(call, judged);
}

/// Judges the value that `record` has just been given. Throws what the classifier throws.
template <class R, class Classifier>
SEAWALL_INLINE verdict classify_value([[maybe_unused]] const typed_record<R>& record,
                                      [[maybe_unused]] Classifier classify) {
  if constexpr (std::is_void_v<R>) {
    return verdict::success();
  } else {
    return classify(record.box->get());
  }
}

template <class R, class Classifier>
SEAWALL_INLINE bool attempt_returned(frame& call, typed_record<R>& record, Classifier classify) {
  verdict judged = verdict::success();
  if (call.reported) [[unlikely]] {
    judged = *call.reported;
  } else if (const std::exception_ptr mistake =
                 exception_from([&] { judged = classify_value(record, classify); })) {
    return classifier_threw(call, mistake);
  }
  if (!judged.is_success() || is_eventful(call)) [[unlikely]] {
    return end_attempt(call, judged);
  }
  record.maybe_applied = true;
  return true;
}

/// A substitute is judged like any value. If it fails too, the dependency is no more to blame than it was.
template <class R, class F, class Classifier>
SEAWALL_COLD bool apply_fallback(const fallback_rule<F>& rule, frame& call, outcome<R>& result,
                                 Classifier classify) {
  if (!rule.answer(call, result)) return false;
  typed_record<R>& record = outcome_access::record(result);
  const verdict_kind charged = record.charged;
  if (const std::exception_ptr mistake =
          exception_from([&] { record.judge(classify_value(record, classify)); })) {
    return callers_code_threw(call, mistake);
  }
  if (!record.ok()) record.charged = charged;
  return record.ok();
}

SEAWALL_NOINLINE void report_end(frame& call) {
  const call_record& result = call.result;
  if (call.parent != nullptr && !result.ok() && (result.retried || result.nested_retried)) {
    call.parent->child_retried.store(true, relaxed);
  }
  call.notify(result.ok() ? event_kind::call_succeeded : event_kind::call_failed);
}

SEAWALL_INLINE void end_call(frame& call) {
  if (call.env.listening || call.parent != nullptr) report_end(call);
}

}  // namespace seawall::detail
