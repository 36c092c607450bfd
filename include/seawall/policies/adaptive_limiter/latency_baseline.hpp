// The mean latency of a dependency at rest, and how far from it chance can put the mean of one round.
#pragma once

#include <bit>
#include <cstdint>

#include "seawall/core/time.hpp"
#include "seawall/policies/adaptive_limiter/limit_round.hpp"

namespace seawall::detail {

class latency_baseline {
 public:
  enum class origin : std::uint8_t {
    any_load,  ///< one round, which may have held a queue
    rest,      ///< rounds that refused nothing have agreed with it
    probe
  };

  /// In nanoseconds. Zero until it has been measured.
  [[nodiscard]] double value() const noexcept { return value_; }
  [[nodiscard]] origin source() const noexcept { return source_; }

  /// Takes a round that has a latency. The members below are about the last one taken.
  void take(const limit_round& round) noexcept {
    round_ = round;
    // A new tail first shows as a call or two, so the longer round after it measures it as well.
    new_tail_for_ = round.spread() > 2 * spread_ + wide ? 2 : larger(new_tail_for_ - 1, 0);
    spread_ = larger(round.spread(), 0.9 * spread_);
    own_error_ = root_of(round.spread() / round.timed());
    usual_error_ = root_of(spread_ / round.timed());
  }

  /// The most that the true mean can be. A round that is low by chance has missed the slow calls, so only
  /// the spread of earlier rounds tells.
  [[nodiscard]] double at_most() const noexcept { return round_.latency * (1 + margin(usual_error_)); }

  /// The round's mean, less as much of its distance from the baseline as chance could explain.
  [[nodiscard]] double discounted() const noexcept {
    const double latency = larger(value_, round_.latency * (1 - margin(own_error_)));
    return round_.is_partial() ? latency : smaller(latency, at_most());
  }

  /// Whether the round has slow calls of a kind that the baseline was measured without.
  [[nodiscard]] bool lacks_slow_calls() const noexcept {
    if (round_.latency <= value_) return false;
    if (new_tail_for_ > 0 && round_.spread() > wide) return true;
    // Calls that are given up are measured only once there is a baseline.
    return partial_ && (is_first_ || !round_.is_partial());
  }

  void set(double latency, origin source) noexcept {
    is_first_ = value_ == 0;
    value_ = latency;
    source_ = source;
    partial_ = round_.is_partial();
    rounds_ = 1;
  }

  /// Averages the round in if it differs only by chance. A round that refused calls may hold a short queue,
  /// so it is used only if a single round is too rough a measure.
  void refine() noexcept {
    if (round_.is_partial() || (round_.refused && usual_error_ < rough)) return;
    if (round_.latency * (1 - sure * own_error_) > value_) return;
    if (round_.latency < value_ * (1 - sure * usual_error_)) return;
    rounds_ = smaller(rounds_ + 1, rounds_averaged);
    value_ += (round_.latency - value_) / rounds_;
    if (!round_.refused) source_ = origin::rest;
  }

 private:
  static constexpr double sure = 3;      ///< standard errors
  static constexpr double rough = 0.16;  ///< a standard error that the tolerance has no room for
  static constexpr double wide = 1;      ///< the spread of an exponential distribution
  static constexpr int rounds_averaged = 16;

  /// Within 0.2%, and without the time that <cmath> takes to compile: half the exponent, then a Newton step.
  [[nodiscard]] static double root_of(double square) noexcept {
    if (square <= 0) return 0;
    const auto guess = std::bit_cast<double>(std::bit_cast<std::uint64_t>(square) / 2 +
                                             std::bit_cast<std::uint64_t>(1.0) / 2);
    return (guess + square / guess) / 2;
  }

  // While calls are refused a real queue is likely, and a wide margin would let it stay.
  [[nodiscard]] double margin(double error) const noexcept {
    return sure * (round_.refused ? larger(error - rough, 0.0) : error);
  }

  limit_round round_;
  double value_ = 0;
  double spread_ = 0;       ///< the widest of recent rounds
  double own_error_ = 0;    ///< the standard error of the round's mean, as a share of it
  double usual_error_ = 0;  ///< the same, going by `spread_`
  int rounds_ = 0;          ///< that `value_` is the mean of
  int new_tail_for_ = 0;
  origin source_ = origin::any_load;
  bool partial_ = false;  ///< of the round that it was set from, as is the next
  bool is_first_ = false;
};

}  // namespace seawall::detail
