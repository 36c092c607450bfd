// The reference bulkhead: one line in order of arrival, of which the first few hold permits.
#pragma once

#include <algorithm>
#include <vector>

#include "simulation/trace.hpp"

namespace simulation::model {

class bulkhead {
 public:
  explicit bulkhead(const bulkhead_plan& plan) : plan_(plan) {}

  /// Returns whether there was room in the line.
  bool join(int who) {
    const int room = plan_.max_concurrent + (plan_.max_wait > duration::zero() ? plan_.max_queued : 0);
    if (std::ssize(line_) == room) return false;
    line_.push_back(who);
    return true;
  }

  void leave(int who) { std::erase(line_, who); }

  [[nodiscard]] bool holds_permit(int who) const {
    const auto place = std::ranges::find(line_, who);
    return place != line_.end() && place - line_.begin() < plan_.max_concurrent;
  }

  [[nodiscard]] bulkhead_seen look() const {
    const int length = static_cast<int>(line_.size());
    const int in_use = std::min(length, plan_.max_concurrent);
    return {in_use, length - in_use};
  }

 private:
  bulkhead_plan plan_;
  std::vector<int> line_;
};

}  // namespace simulation::model
