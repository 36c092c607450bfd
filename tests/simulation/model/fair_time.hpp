// What one pipeline knows of the time that its dependency needs, from a plain list of successes.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include "simulation/scenario.hpp"

namespace simulation::model {

/// No scenario lasts a period of 10 s, or has 32 attempts in a row cut off. tests/behaviour covers those.
class fair_time {
 public:
  void succeeded(duration began, duration now) { successes_.push_back({now - began, now}); }

  [[nodiscard]] bool has_answered_since(duration moment) const {
    return !successes_.empty() && successes_.back().ended > moment;
  }

  /// `ran_on` is whether the attempt went on well past its deadline.
  bool was_enough(duration had, duration own_timeout, bool ran_on) {
    in_doubt = true;
    std::optional<duration> slowest;
    for (const success& each : successes_) slowest = std::max(slowest.value_or(each.took), each.took);
    const duration unmeasured = own_timeout == duration::zero() ? std::chrono::seconds(1) : own_timeout;
    return had >= tick && had >= (slowest ? *slowest * (ran_on ? 1 : 2) : unmeasured);
  }

  bool in_doubt = false;

 private:
  struct success {
    duration took;
    duration ended;
  };

  std::vector<success> successes_;
};

}  // namespace simulation::model
