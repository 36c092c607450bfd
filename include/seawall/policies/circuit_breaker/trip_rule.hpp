// When a closed breaker trips: the configured rule, over whichever counter it needs.
#pragma once

#include <cstdint>
#include <optional>
#include <thread>
#include <variant>

#include "seawall/core/clock.hpp"
#include "seawall/policies/circuit_breaker/count_window.hpp"
#include "seawall/policies/circuit_breaker/headroom.hpp"
#include "seawall/policies/circuit_breaker/options.hpp"
#include "seawall/policies/circuit_breaker/tally.hpp"
#include "seawall/policies/circuit_breaker/time_window.hpp"

namespace seawall::detail {

class trip_rule {
 public:
  trip_rule(const circuit_breaker_options& options, const clock_services& time) {
    if (const auto* run = std::get_if<consecutive_failures>(&options.trip)) min_calls_ = run->count;
    const auto* rate = std::get_if<failure_rate>(&options.trip);
    if (rate == nullptr) return;

    failure_threshold_ = rate->threshold;
    if (options.slow) slow_threshold_ = options.slow->threshold;
    int default_min_calls = 20;
    if (const auto* window = std::get_if<last_calls>(&rate->window)) {
      by_count_.emplace(tally_, window->count);
      default_min_calls = smaller(default_min_calls, window->count);
    } else if (const auto* span = std::get_if<any_duration>(&rate->window)) {
      by_time_.emplace(time, *span, std::thread::hardware_concurrency());
    }
    min_calls_ = rate->min_calls.value_or(default_min_calls);
  }

  /// Whether a success needs no recording.
  [[nodiscard]] SEAWALL_INLINE bool is_settled(state_word closed) const noexcept {
    return tally_.is_settled(closed);
  }

  /// False if the success needs `record`.
  SEAWALL_INLINE bool record_plain_success(std::uint64_t generation) noexcept {
    return by_count_ && by_count_->record_plain_success(generation);
  }

  /// Returns whether the breaker should trip.
  SEAWALL_INLINE bool record(generation_ref generation, call_marks marks) noexcept {
    if (by_time_) return by_time_->record(generation, marks, min_calls_) && is_met_by_time(generation.number);
    if (by_count_) {
      return by_count_->record(generation, marks, min_calls_) && is_met_by_count(generation.number, marks);
    }
    return failure_run::record(tally_, generation, marks.any()) >= min_calls_;
  }

  /// Hears of each new generation.
  void keep_up(generation_ref generation) noexcept {
    if (by_time_) by_time_->keep_up(generation);
  }

  [[nodiscard]] window_counts counts(std::uint64_t generation) const noexcept {
    if (by_time_) return by_time_->counts(generation, false);
    if (by_count_) return by_count_->counts(generation);
    const std::int64_t run = failure_run::length(tally_.value(generation));
    return {.calls = run, .failures = run};
  }

 private:
  [[nodiscard]] SEAWALL_NOINLINE bool is_met_by_time(std::uint64_t generation) const noexcept {
    return is_met(by_time_->counts(generation, true));
  }

  [[nodiscard]] SEAWALL_NOINLINE bool is_met_by_count(std::uint64_t generation, call_marks marks) noexcept {
    if (marks.any() && headroom_.take(generation)) return false;
    const std::uint64_t marked = headroom_.marked();
    const window_counts found = by_count_->counts(generation);
    const auto calls = static_cast<double>(larger(found.calls, min_calls_));
    const std::int64_t to_trip =
        smaller(static_cast<std::int64_t>(failure_threshold_ * calls) - found.failures,
                static_cast<std::int64_t>(slow_threshold_ * calls) - found.slow);
    headroom_.grant(generation, marked, to_trip - 1);
    return is_met(found);
  }

  [[nodiscard]] bool is_met(const window_counts& found) const noexcept {
    if (found.calls < min_calls_) return false;
    return reaches(found.failures, found.calls, failure_threshold_) ||
           reaches(found.slow, found.calls, slow_threshold_);
  }

  // A quotient is rounded just as the literal is, so 7 of 100 equals 0.07. The product 0.07 * 100 exceeds 7.
  static bool reaches(std::int64_t part, std::int64_t whole, double threshold) noexcept {
    return static_cast<double>(part) / static_cast<double>(whole) >= threshold;
  }

  tally tally_;
  headroom headroom_;
  std::int64_t min_calls_ = 0;  // or the length of the run that trips
  double failure_threshold_ = 1;
  double slow_threshold_ = 1;
  std::optional<count_window> by_count_;
  std::optional<time_window> by_time_;
};

}  // namespace seawall::detail
