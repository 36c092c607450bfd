// What every kind of timeout does with the deadline that it has chosen for a call.
#pragma once

#include <cstdint>

#include "seawall/engine/blame.hpp"
#include "seawall/engine/frame.hpp"

namespace seawall::detail {

class deadline_rule {
 public:
  struct scope {
    time_point deadline;
    time_point outer_deadline;
    duration outer_timeout;
    bool outer_keeps_late_values;
    std::uint16_t outer_position;
  };

  explicit deadline_rule(bool keep_late_value) noexcept : keep_late_value_(keep_late_value) {}

  /// `limit` is the timeout that gave `deadline`.
  [[nodiscard]] scope enter(frame& call, time_point deadline, duration limit) const noexcept {
    const scope entered{deadline, call.deadline(), call.timeout, call.keeps_late_values, call.timeout_position};
    if (deadline < call.deadline()) {
      call.scope().deadline = deadline;
      call.timeout = limit;
      call.timeout_position = static_cast<std::uint16_t>(call.depth());
    } else if (call.timeout_position == no_position && (call.timeout == duration::zero() || limit < call.timeout)) {
      call.timeout = limit;
    }
    call.keeps_late_values = entered.outer_keeps_late_values || keep_late_value_;
    return entered;
  }

  /// Returns whether the deadline had passed.
  bool leave(const scope& entered, frame& call, duration limit) const {
    const bool late = call.env().time.has_reached(entered.deadline);
    if (late) expire(call, entered.deadline, limit);
    call.scope().deadline = entered.outer_deadline;
    call.timeout = entered.outer_timeout;
    call.timeout_position = entered.outer_position;
    call.keeps_late_values = entered.outer_keeps_late_values;
    return late;
  }

 private:
  SEAWALL_COLD void expire(frame& call, time_point deadline, duration limit) const {
    call.came_late(keep_late_value_);
    if (call.result.code == errc::timed_out) blame_timeout(call, deadline, limit);
  }

  bool keep_late_value_;
};

}  // namespace seawall::detail
