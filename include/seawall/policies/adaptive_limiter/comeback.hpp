// The way back to the limit that held before failures cut it down. Failures in an outage end whatever the
// limit is, and those of overload return with the load. Only a try tells them apart, so there are three.
#pragma once

#include "seawall/core/time.hpp"
#include "seawall/policies/adaptive_limiter/limit_round.hpp"

namespace seawall::detail {

class comeback {
 public:
  /// After each round that has few failures. A limit that was refusing calls then is near the dependency's
  /// capacity, so failures are expected to cut it some way.
  explicit comeback(bool was_refusing = true) noexcept : was_refusing_(was_refusing) {}

  /// Whether rounds should be short, and go to `is_failing` and `next_limit`.
  [[nodiscard]] bool is_under_way() const noexcept { return under_way_; }

  void keep_within(int max_limit) noexcept { goal_ = smaller(goal_, max_limit); }

  /// Failures would cut the limit from `before` to `cut`. Returns where it goes instead.
  [[nodiscard]] int fall(int before, int cut) noexcept {
    if (goal_ == 0) goal_ = before;
    if (last_safe_ != 0) {
      cut = smaller(cut, last_safe_);
      proof_ *= step;
    }
    last_safe_ = 0;
    credit_ = 0;
    under_way_ = 3 * cut < (was_refusing_ ? 1 : 2) * goal_ && proof_ <= most_proof;
    return cut;
  }

  /// Failures that go on and on at the least limit are an outage's. It may have spoilt the tries so far.
  void failed_at_least_limit(int failures) noexcept {
    failures_at_least_ += failures;
    if (failures_at_least_ < most_proof) return;
    failures_at_least_ = 0;
    proof_ = shortest_round;
  }

  /// A short round says little, so this judges all of them since the last fall.
  [[nodiscard]] bool is_failing(const limit_round& round, double max_failure_rate) noexcept {
    credit_ += round.results * max_failure_rate - round.failures;
    return credit_ < 0;
  }

  [[nodiscard]] int next_limit(int limit, const limit_round& round, double max_failure_rate) noexcept {
    if (credit_ < proof_ * max_failure_rate || round.failure_rate() > max_failure_rate) return limit;
    last_safe_ = limit;
    failures_at_least_ = 0;
    under_way_ = step * limit < goal_;
    return smaller(step * limit, goal_);
  }

  static constexpr int shortest_round = 4;

 private:
  static constexpr int step = 4;
  static constexpr int most_proof = 64;

  int goal_ = 0;
  int last_safe_ = 0;           ///< zero unless the limit has been raised since it last fell
  int proof_ = shortest_round;  ///< the successes that earn a try
  double credit_ = 0;           ///< how many more failures there could have been
  int failures_at_least_ = 0;   ///< since the last try
  bool was_refusing_;
  bool under_way_ = false;
};

}  // namespace seawall::detail
