// Timeout: sets a deadline for everything inside it, and turns a late result into `errc::timed_out`.
//
// C++ cannot stop a thread. On the caller's thread the operation must watch `context::remaining()` or its
// stop token, and the call returns when it does. With a thread pool inside, the caller leaves at the
// deadline.
#pragma once

#include <memory>

#include "seawall/core/frame.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/detail/check.hpp"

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
    time_bound outer;
    bool outer_keeps_late_values;
  };

  explicit timeout_rule(const timeout_options& options) : options_(options) {
    check_positive("timeout.limit", options.limit);
  }

  [[nodiscard]] SEAWALL_INLINE scope enter(frame& call) const noexcept {
    const scope entered{after(call.env.time.now(), options_.limit), call.bound, call.keeps_late_values};
    if (entered.deadline < call.bound.deadline) call.bound = {entered.deadline, options_.limit};
    call.keeps_late_values = entered.outer_keeps_late_values || options_.keep_late_value;
    return entered;
  }

  /// Takes and returns whether the result is a success.
  SEAWALL_INLINE bool leave(const scope& entered, frame& call, bool ok) const {
    if (call.env.time.has_reached(entered.deadline)) [[unlikely]] {
      ok = expire(call);
    }
    call.bound = entered.outer;
    call.keeps_late_values = entered.outer_keeps_late_values;
    return ok;
  }

 private:
  SEAWALL_COLD bool expire(frame& call) const {
    call.came_late(options_.keep_late_value);
    // To the policies outside, a timeout is the dependency's failure.
    if (call.result.code == errc::timed_out) call.result.charged = call.result.judged;
    return call.result.ok();
  }

  timeout_options options_;
};

}  // namespace detail

class timeout : public detail::policy_handle<detail::timeout_rule> {
 public:
  explicit timeout(const timeout_options& options)
      : policy_handle(std::make_shared<detail::timeout_rule>(options)) {}
  explicit timeout(any_duration limit) : timeout(timeout_options{.limit = limit}) {}
};

}  // namespace seawall
