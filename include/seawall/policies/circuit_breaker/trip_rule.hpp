// When a closed breaker trips: the configured rule, over whichever counter it needs.
//
// A generation is counted in one kind and size of window only. To change those, counting is switched off, the
// generation is ended, and counting is switched on again. A thread that still works with the old ones, or a
// mixture, is then of a generation that is over, and every counter ignores those already.
#pragma once

#include <cstdint>
#include <optional>
#include <thread>
#include <variant>

#include "seawall/core/clock.hpp"
#include "seawall/detail/setting.hpp"
#include "seawall/policies/circuit_breaker/count_window.hpp"
#include "seawall/policies/circuit_breaker/headroom.hpp"
#include "seawall/policies/circuit_breaker/options.hpp"
#include "seawall/policies/circuit_breaker/tally.hpp"
#include "seawall/policies/circuit_breaker/time_window.hpp"

namespace seawall::detail {

class trip_rule {
 public:
  trip_rule(const circuit_breaker_options& options, const clock_services& time)
      : by_count_(tally_, calls_in(shape_of(options))) {
    reserve(options, time);
    reconfigure(options, [] {});
  }

  /// Makes room for `options`, and changes nothing else. Like `reconfigure`, for one thread at a time.
  void reserve(const circuit_breaker_options& options, const clock_services& time) {
    const shape next = shape_of(options);
    by_count_.reserve(calls_in(next));
    if (next.kind != counter::by_time || by_time_) return;
    by_time_.emplace(time, duration(next.size), std::thread::hardware_concurrency());
    has_time_window_.set(true);
  }

  /// After `end_generation()`, no closed generation that began before it may be current.
  template <class EndGeneration>
  void reconfigure(const circuit_breaker_options& options, EndGeneration end_generation) noexcept {
    const shape next = shape_of(options);
    if (next.kind != kind_.get() || next.size != size_) {
      kind_.set(counter::none);
      end_generation();
      if (next.kind == counter::by_count) by_count_.resize(calls_in(next));
      if (next.kind == counter::by_time) by_time_->resize(duration(next.size));
    }
    const criteria wanted = criteria_of(options, next);
    criteria_.set(wanted);
    min_calls_.set(wanted.min_calls);
    size_ = next.size;
    kind_.set(next.kind);
  }

  /// Whether a success needs no recording.
  [[nodiscard]] SEAWALL_INLINE bool is_settled(state_word closed) const noexcept {
    return tally_.is_settled(closed);
  }

  /// False if the success needs `record`.
  SEAWALL_INLINE bool record_plain_success(std::uint64_t generation) noexcept {
    return kind_.get() == counter::by_count && by_count_.record_plain_success(generation);
  }

  /// Returns whether the breaker should trip.
  SEAWALL_INLINE bool record(generation_ref generation, call_marks marks) noexcept {
    const counter kind = kind_.get();
    if (kind == counter::by_time) {
      return by_time_->record(generation, marks, min_calls_.get()) && is_met_by_time(generation.number);
    }
    if (kind == counter::by_count) {
      return by_count_.record(generation, marks, min_calls_.get()) &&
             is_met_by_count(generation.number, marks);
    }
    return kind == counter::run && failure_run::record(tally_, generation, marks.any()) >= min_calls_.get();
  }

  /// Hears of each new generation.
  void keep_up(generation_ref generation) noexcept {
    if (has_time_window_.get()) by_time_->keep_up(generation);
  }

  [[nodiscard]] window_counts counts(std::uint64_t generation) const noexcept {
    const counter kind = kind_.get();
    if (kind == counter::by_time) return by_time_->counts(generation, false);
    if (kind == counter::by_count) return by_count_.counts(generation);
    const std::int64_t run = kind == counter::run ? failure_run::length(tally_.value(generation)) : 0;
    return {.calls = run, .failures = run};
  }

 private:
  enum class counter : std::uint64_t { none, run, by_count, by_time };

  struct shape {
    counter kind;
    std::int64_t size;  // in calls or nanoseconds
  };

  struct criteria {
    std::int64_t min_calls;  // or the length of the run that trips
    double failure_threshold;
    double slow_threshold;
  };

  static constexpr double out_of_reach = 2;

  static shape shape_of(const circuit_breaker_options& options) noexcept {
    const auto* rate = std::get_if<failure_rate>(&options.trip);
    if (rate == nullptr) return {counter::run, 0};
    if (const auto* span = std::get_if<any_duration>(&rate->window)) return {counter::by_time, span->count()};
    return {counter::by_count, std::get_if<last_calls>(&rate->window)->count};
  }

  static std::uint64_t calls_in(shape window) noexcept {
    return window.kind == counter::by_count ? static_cast<std::uint64_t>(window.size) : 0;
  }

  static criteria criteria_of(const circuit_breaker_options& options, shape window) noexcept {
    const auto* rate = std::get_if<failure_rate>(&options.trip);
    if (rate == nullptr)
      return {std::get_if<consecutive_failures>(&options.trip)->count, out_of_reach, out_of_reach};
    return {rate->min_calls ? *rate->min_calls : smaller<std::int64_t>(20, window.size), rate->threshold,
            options.slow ? options.slow->threshold : out_of_reach};
  }

  [[nodiscard]] SEAWALL_NOINLINE bool is_met_by_time(std::uint64_t generation) const noexcept {
    const window_counts found = by_time_->counts(generation, true);
    return found.calls != 0 && is_met(found, criteria_.get());
  }

  [[nodiscard]] SEAWALL_NOINLINE bool is_met_by_count(std::uint64_t generation, call_marks marks) noexcept {
    // Headroom holds for one generation under one set of criteria. These are read after their revision.
    const std::uint64_t era = (generation + criteria_.revision() * 0x9e3779U) & generation_field::largest;
    if (marks.any() && headroom_.take(era)) return false;
    const std::uint64_t marked = headroom_.marked();
    const window_counts found = by_count_.counts(generation);
    const criteria rule = criteria_.get();
    const auto calls = static_cast<double>(larger(found.calls, rule.min_calls));
    const std::int64_t to_trip =
        smaller(static_cast<std::int64_t>(rule.failure_threshold * calls) - found.failures,
                static_cast<std::int64_t>(rule.slow_threshold * calls) - found.slow);
    headroom_.grant(era, marked, to_trip - 1);
    return is_met(found, rule);
  }

  static bool is_met(const window_counts& found, const criteria& rule) noexcept {
    if (found.calls < rule.min_calls) return false;
    return reaches(found.failures, found.calls, rule.failure_threshold) ||
           reaches(found.slow, found.calls, rule.slow_threshold);
  }

  // A quotient is rounded just as the literal is, so 7 of 100 equals 0.07. The product 0.07 * 100 exceeds 7.
  static bool reaches(std::int64_t part, std::int64_t whole, double threshold) noexcept {
    return static_cast<double>(part) / static_cast<double>(whole) >= threshold;
  }

  tally tally_;
  headroom headroom_;
  setting<counter> kind_;
  setting<std::int64_t> min_calls_;  // that of the criteria, for the paths that need no more of them
  count_window by_count_;
  std::optional<time_window> by_time_;  // once made, it stays
  setting<bool> has_time_window_;
  setting_group<criteria> criteria_;
  std::int64_t size_ = 0;
};

}  // namespace seawall::detail
