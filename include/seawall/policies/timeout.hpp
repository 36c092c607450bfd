// Timeout: sets a deadline for everything inside it, and turns a late result into `errc::timed_out`.
//
// C++ cannot stop a thread. On the caller's thread the operation must watch `context::remaining()` or its
// stop token, and the call returns when it does. With a thread pool inside, the caller leaves at the
// deadline.
#pragma once

#include "seawall/core/frame.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/memory.hpp"

namespace seawall {

struct timeout_options {
  any_duration limit{};

  /// Returns a value that comes late on the caller's thread, as calls that are not idempotent always do.
  bool keep_late_value = false;
};

namespace detail {

class timeout_rule {
 public:
  struct scope {
    time_point deadline;
    time_point outer_deadline;
    duration outer_timeout;
    bool outer_keeps_late_values;
    std::uint16_t outer_slot;
  };

  explicit timeout_rule(const timeout_options& options) : options_(options) {
    check_positive("timeout.limit", options.limit);
  }

  [[nodiscard]] SEAWALL_INLINE time_point deadline_from_now(const environment& env) const noexcept {
    return after(env.time.exactly_now(), options_.limit);
  }

  [[nodiscard]] scope enter(frame& call, time_point deadline) const noexcept {
    const scope entered{deadline, call.deadline(), call.timeout, call.keeps_late_values, call.timeout_slot};
    if (deadline < call.deadline()) {
      call.scope().deadline = deadline;
      call.timeout = options_.limit;
      call.timeout_slot = static_cast<std::uint16_t>(call.depth());
    }
    call.keeps_late_values = entered.outer_keeps_late_values || options_.keep_late_value;
    return entered;
  }

  void leave(const scope& entered, frame& call) const {
    if (call.env().time.has_reached(entered.deadline)) expire(call);
    call.scope().deadline = entered.outer_deadline;
    call.timeout = entered.outer_timeout;
    call.timeout_slot = entered.outer_slot;
    call.keeps_late_values = entered.outer_keeps_late_values;
  }

  SEAWALL_INLINE bool quick_enter(quick_call& call, quick_note& note) const noexcept {
    const time_point deadline = deadline_from_now(call.env);
    call.deadline = smaller(call.deadline, deadline);
    note = to_note(deadline);
    return true;
  }

  SEAWALL_INLINE static bool quick_leave(const quick_call& call, quick_note note) noexcept {
    return !call.env.time.has_reached(time_in(note));
  }

 private:
  SEAWALL_COLD void expire(frame& call) const {
    call.came_late(options_.keep_late_value);
    // To the policies outside, a timeout is the dependency's failure.
    if (call.result.code == errc::timed_out) call.result.charged = call.result.judged;
  }

  timeout_options options_;
};

}  // namespace detail

class timeout : public detail::policy_handle<detail::timeout_rule> {
 public:
  explicit timeout(const timeout_options& options)
      : policy_handle(detail::share<detail::timeout_rule>(options)) {}
  explicit timeout(any_duration limit) : timeout(timeout_options{.limit = limit}) {}
};

}  // namespace seawall
