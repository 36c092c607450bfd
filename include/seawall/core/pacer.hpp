// Permits at a steady rate, with a burst, in one word and with no lock: the generic cell rate algorithm.
//
// The word is the time at which the bucket will be full again, and a permit moves it on by one interval. It
// never follows the clock backwards, so a thread with an old reading credits nothing twice. Such a reading
// does make the bucket look emptier than it is, so whatever may refuse a call reads the clock after the word.
#pragma once

#include <cstdint>

#include "seawall/core/time.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"

namespace seawall::detail {

class pacer {
 public:
  /// Neither the time to refill a whole burst nor a wait may be longer. Past 30 years, time stands still.
  static constexpr duration horizon = std::chrono::years(2);

  struct booking {
    bool granted;
    duration wait;  ///< until the permit may be used, or could have been
    std::uint64_t receipt;
  };

  struct level {
    int available;
    duration next_in;  ///< zero if a permit is available
  };

  /// Starts full. `per / permits` is at least a nanosecond.
  pacer(time_point origin, double permits, duration per, int burst) noexcept
      : origin_(origin),
        scale_(best_scale(permits, per)),
        interval_(interval_in_ticks(permits, per, scale_)),
        slack_(interval_ * static_cast<std::uint64_t>(burst - 1)) {}

  /// Takes a permit that is due. False is no refusal, since `now` may be old.
  SEAWALL_INLINE bool try_take(time_point now) noexcept {
    const std::uint64_t at = ticks(now);
    for (std::uint64_t full_at = full_at_.load(); full_at <= at + slack_;) {
      if (full_at_.compare_exchange_weak(full_at, one_later(full_at, at))) return true;
    }
    return false;
  }

  /// Takes the next permit, if that is due within `patience`.
  template <class Clock>
  booking book(const Clock& time, duration patience) noexcept {
    for (std::uint64_t full_at = full_at_.load();;) {
      const std::uint64_t at = ticks(time.now());
      const duration wait = wait_for(full_at, at);
      if (wait > patience) return {false, wait, 0};
      const std::uint64_t next = one_later(full_at, at);
      if (full_at_.compare_exchange_weak(full_at, next)) return {true, wait, next};
    }
  }

  /// Gives back an unused permit, unless a later one has been booked: that one's time is already fixed.
  void cancel(std::uint64_t receipt) noexcept {
    full_at_.compare_exchange_strong(receipt, receipt - interval_);
  }

  template <class Clock>
  [[nodiscard]] SEAWALL_INLINE level look(const Clock& time) const noexcept {
    const std::uint64_t full_at = full_at_.load();
    const std::uint64_t at = ticks(time.now());
    if (full_at > at + slack_) return {0, wait_for(full_at, at)};
    return {static_cast<int>((at + slack_ - larger(full_at, at)) / interval_) + 1, duration::zero()};
  }

 private:
  // The word has room for 36 years of such ticks.
  static constexpr std::uint64_t finest_scale = 16;

  static std::uint64_t interval_in_ticks(double permits, duration per, std::uint64_t scale) noexcept {
    return static_cast<std::uint64_t>(static_cast<double>(per.count()) * static_cast<double>(scale) /
                                      permits);
  }

  // An interval is rounded down to a tick, and the error adds up. This is the tick that loses least: for 3 or
  // 7 permits a second, nothing.
  SEAWALL_COLD static std::uint64_t best_scale(double permits, duration per) noexcept {
    std::uint64_t best = 1;
    for (std::uint64_t scale = 2; scale <= finest_scale; ++scale) {
      if (interval_in_ticks(permits, per, scale) * best > interval_in_ticks(permits, per, best) * scale) {
        best = scale;
      }
    }
    return best;
  }

  [[nodiscard]] SEAWALL_INLINE std::uint64_t ticks(time_point now) const noexcept {
    const auto age = smaller<duration>(until(origin_, now), std::chrono::years(30));
    return static_cast<std::uint64_t>(age.count()) * scale_;
  }

  // A bucket that filled up within the last nanosecond has not been idle: no caller could have come sooner.
  [[nodiscard]] SEAWALL_INLINE std::uint64_t one_later(std::uint64_t full_at,
                                                       std::uint64_t at) const noexcept {
    return (full_at + scale_ > at ? full_at : at) + interval_;
  }

  [[nodiscard]] SEAWALL_INLINE duration wait_for(std::uint64_t full_at, std::uint64_t at) const noexcept {
    if (full_at <= at + slack_) return duration::zero();
    return duration(static_cast<duration::rep>((full_at - at - slack_ + scale_ - 1) / scale_));
  }

  const time_point origin_;
  const std::uint64_t scale_;  // ticks in a nanosecond
  const std::uint64_t interval_;
  const std::uint64_t slack_;
  alignas(64) atomic<std::uint64_t> full_at_{0};
};

}  // namespace seawall::detail
