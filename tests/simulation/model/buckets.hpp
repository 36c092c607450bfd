// The reference rate limiter, a bucket of tokens that calls who wait leave in debt; and the retry budget.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "simulation/trace.hpp"

namespace simulation::model {

/// A permit costs `per` in nanoseconds, and each nanosecond brings `permits`, so nothing is rounded.
class limiter {
 public:
  explicit limiter(const limiter_plan& plan) : plan_(plan), tokens_(capacity()) {}

  /// Returns whether `who` has the next permit, which may be yet to come.
  bool book(int who, duration now, duration deadline) {
    const duration wait = look(now).retry_after;
    if (wait > plan_.max_wait || now + wait >= deadline) return false;
    tokens_ = tokens(now) - price();
    counted_at_ = now;
    line_.push_back(who);
    return true;
  }

  /// Only the last in line can.
  void give_back(int who) {
    if (line_.back() != who) return;
    line_.pop_back();
    tokens_ += price();
  }

  [[nodiscard]] limiter_seen look(duration now) const {
    const std::int64_t lacking = price() - tokens(now);
    if (lacking > 0) return {0, duration((lacking + plan_.permits - 1) / plan_.permits)};
    return {static_cast<int>(tokens(now) / price()), {}};
  }

 private:
  [[nodiscard]] std::int64_t price() const { return plan_.per.count(); }
  [[nodiscard]] std::int64_t capacity() const { return price() * plan_.burst; }

  /// Nothing spills in the nanosecond in which the bucket fills.
  [[nodiscard]] std::int64_t tokens(duration now) const {
    const std::int64_t all = tokens_ + (now - counted_at_).count() * plan_.permits;
    return all < capacity() + plan_.permits ? all : capacity();
  }

  limiter_plan plan_;
  std::int64_t tokens_;
  duration counted_at_{};
  std::vector<int> line_;
};

class budget {
 public:
  explicit budget(const budget_plan& plan)
      : plan_(plan),
        floor_(
            {.permits = plan.min_per_second, .per = std::chrono::seconds(1), .burst = plan.min_per_second}) {}

  void earn() {
    cents_ = std::min(cents_ + plan_.percent, std::max(plan_.percent * plan_.recent_calls, 100));
  }

  bool spend(duration now) {
    if (cents_ < 100) return plan_.min_per_second > 0 && floor_.book(0, now, forever);
    cents_ -= 100;
    return true;
  }

  [[nodiscard]] budget_seen look(duration now) const {
    return {cents_ / 100 + (plan_.min_per_second > 0 ? floor_.look(now).available : 0)};
  }

 private:
  budget_plan plan_;
  limiter floor_;
  int cents_ = 0;
};

}  // namespace simulation::model
