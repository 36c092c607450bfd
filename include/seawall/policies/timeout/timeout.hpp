// Timeout: sets a deadline for everything inside it, and turns a late result into `errc::timed_out`.
//
// C++ cannot stop a thread. On the caller's thread the operation must watch `context::remaining()` or its
// stop token, and the call returns when it does. With a thread pool inside, the caller leaves at the
// deadline.
#pragma once

#include "seawall/core/policy.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/engine/time_limit.hpp"

namespace seawall {

struct timeout_options {
  any_duration limit{};

  /// Returns a value that comes late on the caller's thread, as calls that are not idempotent always do.
  bool keep_late_value = false;
};

namespace detail {

class timeout_rule : public deadline_rule {
 public:
  explicit timeout_rule(const timeout_options& options)
      : deadline_rule(options.keep_late_value), limit_(options.limit) {
    check_positive("timeout.limit", options.limit);
  }

  [[nodiscard]] SEAWALL_INLINE time_point deadline_from_now(const environment& env) const noexcept {
    return after(env.time.exactly_now(), limit_);
  }

  [[nodiscard]] scope enter(frame& call, time_point deadline) const noexcept {
    return deadline_rule::enter(call, deadline, limit_);
  }

  void leave(const scope& entered, frame& call) const { deadline_rule::leave(entered, call, limit_); }

  SEAWALL_INLINE bool quick_enter(quick_call& call, quick_note& note) const noexcept {
    const time_point deadline = deadline_from_now(call.env);
    call.deadline = smaller(call.deadline, deadline);
    note = to_note(deadline);
    return true;
  }

  SEAWALL_INLINE bool quick_leave(const quick_call& call, quick_note note) const noexcept {
    if (call.env.fair.is_in_doubt()) [[unlikely]] {
      time_by_timeout(call.env, time_in(note), limit_);
    }
    return !call.env.time.has_reached(time_in(note));
  }

 private:
  duration limit_;
};

}  // namespace detail

class timeout : public detail::policy_handle<detail::timeout_rule> {
 public:
  explicit timeout(const timeout_options& options)
      : policy_handle(detail::share<detail::timeout_rule>(options)) {}
  explicit timeout(any_duration limit) : timeout(timeout_options{.limit = limit}) {}
};

}  // namespace seawall
