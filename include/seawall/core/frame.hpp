// The state of one call in flight, and the rules that every policy and driver share for ending it early.
#pragma once

#include <exception>
#include <optional>
#include <utility>

#include "seawall/core/call_options.hpp"
#include "seawall/core/environment.hpp"
#include "seawall/core/event.hpp"
#include "seawall/core/outcome.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"
#include "seawall/detail/exceptions.hpp"
#include "seawall/detail/list.hpp"

namespace seawall::detail {

/// What an attempt has allocated to serve its stop token. Destroying it destroys those before it.
struct attempt_resource : pinned {
  virtual ~attempt_resource() { delete earlier; }
  attempt_resource* earlier = nullptr;
};

/// The tightest deadline around the point that the call has reached.
struct time_bound {
  time_point deadline = never;
  duration timeout{};  ///< the timeout that set it; zero for the caller's own deadline
};

struct frame : pinned {
  template <class R>
  SEAWALL_INLINE frame(const environment& pipeline, typed_record<R>& record,
                       const call_options* given) noexcept
      : env(pipeline), result(record), drop(&typed_record<R>::drop), options(given) {}

  SEAWALL_INLINE ~frame() { release_resources(); }

  const environment& env;
  call_record& result;
  void (*const drop)(call_record&) noexcept;
  const call_options* const options;  ///< null for a call without options
  frame* parent = nullptr;
  time_bound bound;
  time_point reported_expiry = never;  ///< the last deadline reported, so that none is reported twice
  // Atomic, because an operation may share its context with other threads. They publish no other data,
  // apart from `resources`.
  atomic<attempt_resource*> resources{nullptr};
  atomic<int> attempt{0};
  atomic<bool> child_retried{false};
  bool keeps_late_values = false;  ///< an enclosing timeout asks for them
  std::optional<verdict> reported;

  [[nodiscard]] bool idempotent() const noexcept { return options == nullptr || options->idempotent; }

  /// Whether the operation may run again although an attempt may have taken effect.
  [[nodiscard]] bool repeatable() const noexcept { return idempotent() || !options->idempotency_key.empty(); }

  /// The deadline that came with the call, as opposed to one set by a timeout in the pipeline.
  [[nodiscard]] time_point callers_deadline() const noexcept {
    if (options == nullptr) return never;
    return parent == nullptr ? options->deadline : smaller(options->deadline, parent->bound.deadline);
  }

  /// Calls `visit` with the stop token of this call and of each ancestor, until it returns true.
  template <class Visit>
  bool any_stop_token(Visit visit) const {
    for (const frame* call = this; call != nullptr && call->options != nullptr; call = call->parent) {
      if (call->options->stop.stop_possible() && visit(call->options->stop)) return true;
    }
    return false;
  }

  [[nodiscard]] bool cancellable() const noexcept {
    return any_stop_token([](const std::stop_token&) { return true; });
  }

  [[nodiscard]] SEAWALL_NOINLINE bool cancelled() const noexcept {
    return any_stop_token([](const std::stop_token& token) { return token.stop_requested(); });
  }

  SEAWALL_INLINE void release_resources() noexcept {
    if (resources.load(relaxed) != nullptr) [[unlikely]] {
      delete_resources();
    }
  }

  void drop_value() noexcept { drop(result); }

  SEAWALL_INLINE void notify(event_kind kind, duration length = {}, circuit_transition change = {}) const {
    if (env.listening) [[unlikely]] {
      tell_listeners(kind, length, change);
    }
  }

  /// A policy refuses to go on. An earlier attempt's exception stays, as the cause.
  SEAWALL_INLINE void refuse(rejection why) {
    end_locally(verdict_kind::not_sent, why);
    notify(event_kind::rejected, why.retry_after);
  }

  SEAWALL_COLD void cancel() noexcept {
    drop_value();
    end_locally(verdict_kind::ignored, {errc::cancelled});
  }

  /// User code other than the operation threw. Its exception is the result.
  SEAWALL_COLD void replace_with(std::exception_ptr error) noexcept {
    drop_value();
    result.exception = std::move(error);
    result.code = errc{};
  }

  /// The result becomes `timed_out`. What gates are told stays as it is.
  SEAWALL_COLD void time_out() {
    if (cancelled()) return cancel();
    const bool already = result.code == errc::timed_out;
    drop_value();
    result.code = errc::timed_out;
    result.from_fallback = false;
    if (result.judged != verdict_kind::not_sent) result.judged = verdict_kind::transient;
    if (!already) report_expiry();
  }

  void report_expiry() {
    if (std::exchange(reported_expiry, bound.deadline) == bound.deadline) return;
    notify(event_kind::timed_out, bound.timeout);
  }

  /// A result has come after a deadline. A rejection stands, and so does a value that must not be hidden.
  SEAWALL_COLD void came_late(bool keep_value) {
    if (result.is_rejection() && result.code != errc::timed_out) return;
    if (result.has_value && (keep_value || !idempotent())) return;
    time_out();
  }

  /// If the call is cancelled or out of time, ends it so.
  SEAWALL_NOINLINE bool may_go_on() {
    if (cancelled()) {
      cancel();
    } else if (env.time.has_reached(bound.deadline)) {
      result.judge(verdict_access::make(verdict_kind::not_sent, {}, true));
      time_out();
    } else {
      return true;
    }
    return false;
  }

 private:
  SEAWALL_INLINE void end_locally(verdict_kind kind, rejection why) noexcept {
    result.judge(verdict_access::make(kind, why.retry_after, true));
    result.code = why.code;
    result.from_fallback = false;
  }

  SEAWALL_NOINLINE void delete_resources() noexcept { delete resources.exchange(nullptr); }

  SEAWALL_COLD void tell_listeners(event_kind kind, duration length, circuit_transition change) const {
    event told{.kind = kind,
               .pipeline = env.name,
               .attempt = result.attempts,
               .duration = length,
               .verdict = result.judged,
               .why_stopped = result.why_stopped,
               .exception = result.exception,
               .transition = change};
    if (result.is_rejection()) told.code = result.code;
    for (const auto& listener : env.listeners) ignoring_exceptions([&] { listener(told); });
  }
};

}  // namespace seawall::detail
