// The state of one call in flight, and the rules that every policy and driver share for ending it early.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <utility>

#include "seawall/core/call_options.hpp"
#include "seawall/core/context.hpp"
#include "seawall/core/environment.hpp"
#include "seawall/core/event.hpp"
#include "seawall/core/outcome.hpp"
#include "seawall/detail/attributes.hpp"

namespace seawall::detail {

/// What a timeout makes of the verdict on a late result, which it drops. The blame stays as it is.
constexpr verdict timed_out_after(verdict late) noexcept {
  const unsigned kept = fact::blame | fact::no_effect | (was_stopped_here(late) ? fact::local : 0);
  const unsigned may_pass = forbids_more(late) ? 0 : fact::may_pass;
  return as_timeout(verdict_access::make(
      late.maybe_applied() ? verdict_kind::transient : verdict_kind::not_sent, late.retry_after(),
      (verdict_access::facts(late) & kept) | may_pass | fact::not_final));
}

/// The context that gates see, and that operations see off the quick path, is a frame.
struct frame : context {
  template <class R>
  SEAWALL_INLINE frame(const environment& pipeline, typed_record<R>& record,
                       const call_options* options) noexcept
      : context(pipeline, options), result(record), drop(&typed_record<R>::drop) {}

  call_record& result;
  void (*const drop)(call_record&) noexcept;
  duration timeout{};                  ///< the pipeline's tightest around this point; zero if none
  time_point reported_expiry = never;  ///< the last deadline reported, so that none is reported twice
  bool keeps_late_values = false;      ///< an enclosing timeout asks for them
  bool is_repeating = false;  ///< a retry, a failover or a hedge has sent the call inward once before
  std::uint16_t timeout_position = no_position;  ///< of the one that set the deadline; none for the caller's own

  [[nodiscard]] call_scope& scope() const noexcept { return scope_of(*this); }
  [[nodiscard]] const environment& env() const noexcept { return scope().env; }
  [[nodiscard]] bool cancelled() const noexcept { return scope().cancelled(); }
  [[nodiscard]] bool out_of_time() const noexcept { return env().time.has_reached(deadline()); }

  /// Null unless the call has needed them.
  [[nodiscard]] call_notes* notes() const noexcept { return scope().notes.load(); }

  /// Whether running the inside again could repeat no effect.
  [[nodiscard]] bool is_safe_to_repeat() const noexcept {
    return !result.only_once && (!result.maybe_applied || scope().repeatable());
  }

  /// Adds to the result what other parts of the call have learnt: an effect, a pause, or to send no more.
  SEAWALL_NOINLINE void recall() noexcept {
    const call_notes* const known = notes();
    if (known == nullptr) return;
    if (known->is_claimed()) result.only_once = result.maybe_applied = true;
    if (!result.has(fact::may_pass)) return;
    result.retry_after = larger(result.retry_after, known->endpoints.pause_of(scope().endpoint, now()));
    if (known->endpoints.is_closed()) result.amend(amended(result.judgement(), 0, fact::may_pass));
  }

  /// The slot of the policy that the call has reached, which its events are about.
  [[nodiscard]] std::size_t depth() const noexcept { return depth_; }

  /// For a frame that is no machine's.
  void speak_for(std::size_t policy_slot) noexcept { depth_ = static_cast<std::uint16_t>(policy_slot); }

  void drop_value() noexcept { drop(result); }

  /// A rule that also acts on the quick path, where no slot is known, gives its own address as `state`.
  SEAWALL_INLINE void notify(event_kind kind, duration length = {}, circuit_transition change = {},
                             const void* state = nullptr) const {
    if (env().listening) [[unlikely]] {
      tell_listeners(kind, length, change, state);
    }
  }

  /// A policy refuses to go on.
  SEAWALL_INLINE void refuse(rejection why) {
    result.refuse(why);
    notify(event_kind::rejected, why.retry_after);
  }

  SEAWALL_COLD void cancel() noexcept {
    drop_value();
    result.end_locally(verdict::ignored(), errc::cancelled);
  }

  /// User code other than the operation threw. Its exception is the result.
  SEAWALL_COLD void replace_with(std::exception_ptr error) noexcept {
    drop_value();
    result.exception = std::move(error);
    result.code = errc{};
    result.from_fallback = false;
  }

  /// The result becomes `timed_out`. What gates are told stays as it is.
  SEAWALL_COLD void time_out() {
    if (cancelled()) return cancel();
    const bool already = result.code == errc::timed_out;
    drop_value();
    result.code = errc::timed_out;
    result.from_fallback = false;
    result.late_success = result.late_success || result.ok();
    result.amend(timed_out_after(result.judgement()));
    if (!already) report_expiry();
  }

  void report_expiry() {
    if (std::exchange(reported_expiry, deadline()) == deadline()) return;
    notify(event_kind::timed_out, timeout_position == no_position ? duration::zero() : timeout);
  }

  /// A result has come after a deadline. A rejection stands, and so does a value that must not be hidden.
  SEAWALL_COLD void came_late(bool keep_value) {
    if (result.is_rejection() && is_local(result.code)) return;
    if (result.has_value && (keep_value || !idempotent())) return;
    time_out();
  }

  /// If the call is cancelled or out of time, ends it so.
  SEAWALL_NOINLINE bool may_go_on() {
    if (cancelled()) {
      cancel();
    } else if (out_of_time()) {
      result.judge(stopped_here(verdict::not_sent()));
      time_out();
    } else {
      return true;
    }
    return false;
  }

 protected:
  std::uint16_t depth_ = no_position;

 private:
  SEAWALL_COLD void tell_listeners(event_kind kind, duration length, circuit_transition change,
                                   const void* state) const {
    event happened{.kind = kind,
               .attempt = result.attempts,
               .duration = length,
               .verdict = result.judged,
               .why_stopped = result.why_stopped,
               .exception = result.exception,
               .transition = change,
               .source = {kind == event_kind::timed_out ? timeout_position : depth_, state}};
    if (result.is_rejection()) happened.code = result.code;
    if (scope().endpoint.is_chosen()) happened.endpoint = endpoint();
    notify_listeners(env(), happened, scope().options);
  }
};

}  // namespace seawall::detail
