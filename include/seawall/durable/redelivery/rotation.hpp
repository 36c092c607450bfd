// Keeps messages that fail again and again from taking all of the workers' time. Thread-safe.
//
// The oldest goes first, so when retries come due faster than they fail, nothing behind them would ever have
// a turn. While the workers are behind, the time that failed retries take is therefore given once more to the
// other ready messages, in rotation.
#pragma once

#include <mutex>
#include <optional>

#include "seawall/durable/redelivery/held.hpp"

namespace seawall::detail::redelivery {

class rotation {
 public:
  /// Where to look for the next message, if it is the rotation's turn.
  [[nodiscard]] std::optional<place> turn() const {
    const std::lock_guard lock(mutex_);
    return owed_ > duration::zero() ? std::optional(reached_) : std::nullopt;
  }

  void took_turn(place who, duration took) {
    const std::lock_guard lock(mutex_);
    reached_ = who;
    owed_ -= smaller(owed_, larger(took, duration(1)));
  }

  void retry_failed(duration took) {
    const std::lock_guard lock(mutex_);
    if (is_behind_) owed_ += larger(took, duration(1));
  }

  /// `is_behind` says that a pass was cut short, and may have left ready messages.
  void pass_ended(bool is_behind) {
    const std::lock_guard lock(mutex_);
    is_behind_ = is_behind;
    if (!is_behind) owed_ = {};
  }

 private:
  mutable std::mutex mutex_;
  bool is_behind_ = false;
  duration owed_{};
  place reached_;
};

}  // namespace seawall::detail::redelivery
