// Permits at a steady rate, with a burst, in one word and with no lock: the generic cell rate algorithm.
//
// The word is the time at which the bucket will be full again, and a permit moves it on by one interval. It
// never follows the clock backwards, so a thread with an old reading credits nothing twice.
#pragma once

#include <cstdint>

#include "seawall/core/time.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"

namespace seawall::detail {

class pacer {
 public:
  /// Time is counted in sixteenths of a nanosecond, and an interval is rounded down to one.
  static constexpr std::uint64_t ticks_per_nanosecond = 16;

  /// Neither the time to refill a whole burst nor a wait may be longer. Past 30 years, time stands still.
  static constexpr duration horizon = std::chrono::years(2);

  struct booking {
    bool granted;
    duration wait;  ///< until the permit may be used, or could have been
    std::uint64_t receipt;
  };

  /// Starts full. `interval` is in nanoseconds.
  pacer(time_point origin, double interval, int burst) noexcept
      : origin_(origin),
        interval_(static_cast<std::uint64_t>(interval * ticks_per_nanosecond)),
        slack_(interval_ * static_cast<std::uint64_t>(burst - 1)) {}

  /// Takes the next permit, if that is due within `patience`.
  SEAWALL_INLINE booking book(time_point now, duration patience) noexcept {
    const std::uint64_t at = ticks(now);
    for (std::uint64_t full_at = full_at_.load();;) {
      const duration wait = wait_for(full_at, at);
      if (wait > patience) return {false, wait, 0};
      const std::uint64_t next = larger(full_at, at) + interval_;
      if (full_at_.compare_exchange_weak(full_at, next)) return {true, wait, next};
    }
  }

  /// Gives back an unused permit, unless a later one has been booked: that one's time is already fixed.
  void cancel(std::uint64_t receipt) noexcept {
    full_at_.compare_exchange_strong(receipt, receipt - interval_);
  }

  [[nodiscard]] SEAWALL_INLINE duration next_in(time_point now) const noexcept {
    return wait_for(full_at_.load(), ticks(now));
  }

  [[nodiscard]] int available(time_point now) const noexcept {
    const std::uint64_t at = ticks(now);
    const std::uint64_t owed = larger(full_at_.load(), at) - at;
    return owed > slack_ ? 0 : static_cast<int>((slack_ - owed) / interval_) + 1;
  }

 private:
  [[nodiscard]] SEAWALL_INLINE std::uint64_t ticks(time_point now) const noexcept {
    const duration age = smaller<duration>(until(origin_, now), std::chrono::years(30));
    return static_cast<std::uint64_t>(age.count()) * ticks_per_nanosecond;
  }

  [[nodiscard]] SEAWALL_INLINE duration wait_for(std::uint64_t full_at, std::uint64_t at) const noexcept {
    if (full_at <= at + slack_) return duration::zero();
    const std::uint64_t early = full_at - at - slack_;
    return duration(static_cast<duration::rep>((early + ticks_per_nanosecond - 1) / ticks_per_nanosecond));
  }

  const time_point origin_;
  const std::uint64_t interval_;
  const std::uint64_t slack_;
  alignas(64) atomic<std::uint64_t> full_at_{0};
};

}  // namespace seawall::detail
