// What one pipeline knows of the time that its dependency needs.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include "simulation/scenario.hpp"

namespace simulation::model {

/// No scenario has 32 attempts in a row cut off. tests/behaviour covers that.
class fair_time {
 public:
  void succeeded(duration began, duration now) {
    const duration took = now - began;
    if (last_ && now < *last_ + tick && took <= periods_.back().slowest) return;
    last_ = now;
    if (periods_.empty() || now >= periods_.back().began + std::chrono::seconds(10))
      periods_.push_back({now, took});
    periods_.back().slowest = std::max(periods_.back().slowest, took);
  }

  [[nodiscard]] bool has_answered_since(duration moment) const { return last_ > moment; }
  [[nodiscard]] bool is_in_doubt() const { return periods_.size() < doubt_ends_; }

  /// `ran_on` is whether the attempt went on well past its deadline.
  bool was_enough(duration had, duration own_timeout, bool ran_on) {
    doubt_ends_ = periods_.size() + 2;
    if (had < tick) return false;
    if (periods_.empty())
      return had >= (own_timeout == duration::zero() ? std::chrono::seconds(1) : own_timeout);
    const period& before = periods_[std::max<std::size_t>(periods_.size(), 2) - 2];
    return had >= std::max(before.slowest, periods_.back().slowest) * (ran_on ? 1 : 2);
  }

 private:
  struct period {
    duration began;
    duration slowest;
  };

  std::vector<period> periods_;
  std::optional<duration> last_;
  std::size_t doubt_ends_ = 0;
};

}  // namespace simulation::model
