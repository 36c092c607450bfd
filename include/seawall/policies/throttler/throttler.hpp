// Client-side throttling: sends a dependency only a multiple of what it has lately accepted, and refuses the
// rest here, at random and lowest priority first. A call takes no lock and allocates nothing.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "seawall/core/policy.hpp"
#include "seawall/core/real_clock.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/setting.hpp"
#include "seawall/engine/layer.hpp"
#include "seawall/policies/throttler/recent_counts.hpp"

namespace seawall {

struct throttle_options {
  /// How many calls may be sent for each one that was accepted.
  double ratio = 2;

  /// How long a call is remembered. Time is counted in tenths of this.
  any_duration window = std::chrono::seconds(10);

  /// This many calls in a window may be sent besides, so that a few failures shed nothing.
  int free_calls = 20;

  /// At least this share of each priority's calls is sent, so that a recovery is noticed.
  double min_pass_rate = 0.05;
};

struct throttler_snapshot {
  std::int64_t requests = 0;  ///< in the window, those refused here included
  std::int64_t accepts = 0;
  double pass_rate = 1;  ///< the chance that a call of normal priority would be sent now
};

namespace detail {

class throttle_rule {
 public:
  using options_type = throttle_options;

  struct permit {};

  throttle_rule(const throttle_options& options, const std::shared_ptr<clock>& time)
      : slices_({time_point(), 0, options.window / recent_counts::slices}), time_(time) {
    check(options);
    check_not_null("throttle.clock", time != nullptr);
    take_on(options);
  }

  SEAWALL_COLD static void check(const throttle_options& options) {
    check_between("throttle.ratio", options.ratio, 1.1, 1000.0);
    check_at_least<duration>("throttle.window", options.window, std::chrono::milliseconds(100));
    check_at_least("throttle.free_calls", options.free_calls, 0);
    check_share("throttle.min_pass_rate", options.min_pass_rate);
  }

  // The slices keep their numbers, and so their counts. From now on they pass at the new pace.
  void reconfigure(const throttle_options& options) {
    check(options);
    const std::lock_guard lock(reconfiguring_);
    take_on(options);
    const calendar old = slices_.get();
    const duration length = options.window / recent_counts::slices;
    const time_point now = clock_access::of(*time_).roughly_now();
    if (length != old.length) slices_.set({now, old.slice_at(now), length});
  }

  admission<permit> acquire(const context& ctx) noexcept {
    const std::int64_t now = current_slice();
    if (std::int64_t calm = calm_from_.load(); calm != 0 && now >= calm)
      calm_from_.compare_exchange_strong(calm, 0);
    const double chance = pass_rate(ctx.priority(), now);
    if (chance >= 1 || scope_of(ctx).env.next_stream().share() < chance) {
      return permit{};
    }
    counts_of(ctx.priority()).others.add(wrapped(now));
    return rejection{errc::throttled};
  }

  // A call that is sent counts only when it ends, so a burst of calls in flight does not look like failure.
  void complete(permit /*held*/, verdict result, const context& ctx) noexcept {
    if (!result.is_success() && !result.blames_dependency()) return;
    const std::int64_t now = current_slice();
    if (!result.suggests_overload()) {
      // While all is calm, priorities are not told apart, because the quick path does not know them.
      return counts_of(is_calm(now) ? priority::normal : ctx.priority()).accepts.add(wrapped(now));
    }
    counts_of(ctx.priority()).others.add(wrapped(now));
    failures_.add(wrapped(now));
    const std::int64_t forgotten = now + recent_counts::slices;
    for (std::int64_t calm = calm_from_.load();
         calm < forgotten && !calm_from_.compare_exchange_weak(calm, forgotten);) {
    }
  }

  SEAWALL_INLINE bool quick_enter(const quick_call& /*call*/, quick_note& /*note*/) const noexcept {
    return calm_from_.load() == 0;
  }

  SEAWALL_INLINE bool quick_leave(const quick_call& /*call*/, quick_note /*note*/) noexcept {
    if (calm_from_.load() != 0) return false;
    counts_of(priority::normal).accepts.add(wrapped(current_slice()));
    return true;
  }

  static permit permit_for(quick_note /*note*/) noexcept { return {}; }

  [[nodiscard]] throttler_snapshot snapshot() const noexcept {
    const std::int64_t now = current_slice();
    throttler_snapshot seen{.pass_rate = pass_rate(priority::normal, now)};
    for (const counts& level : levels_) {
      const std::int64_t accepts = level.accepts.total(wrapped(now));
      seen.accepts += accepts;
      seen.requests += accepts + level.others.total(wrapped(now));
    }
    return seen;
  }

  [[nodiscard]] bool holds_back() const noexcept { return pass_rate(priority::normal, current_slice()) < 1; }

 private:
  struct counts {
    recent_counts accepts;
    recent_counts others;  ///< failed, or refused here
  };

  /// Slice number `first` starts at `start`.
  struct calendar {
    time_point start;
    std::int64_t first;
    duration length;

    [[nodiscard]] SEAWALL_INLINE std::int64_t slice_at(time_point now) const noexcept {
      return first + until(start, now) / length;
    }
  };

  void take_on(const throttle_options& options) noexcept {
    ratio_.set(options.ratio);
    free_calls_.set(options.free_calls);
    min_pass_rate_.set(options.min_pass_rate);
  }

  static std::uint32_t wrapped(std::int64_t slice) noexcept { return static_cast<std::uint32_t>(slice); }

  static std::size_t index_of(priority level) noexcept {
    return static_cast<std::size_t>(smaller(level, priority::high));
  }

  counts& counts_of(priority level) noexcept { return levels_[index_of(level)]; }

  [[nodiscard]] SEAWALL_INLINE std::int64_t current_slice() const noexcept {
    const time_point now = clock_access::of(*time_).roughly_now();  // first, so that it is not after a change
    return slices_.get().slice_at(now);
  }

  [[nodiscard]] bool is_calm(std::int64_t now) const noexcept { return now >= calm_from_.load(); }

  /// Higher priorities take what they asked for out of the allowance, and `level` shares what is left.
  [[nodiscard]] double pass_rate(priority level, std::int64_t now) const noexcept {
    if (is_calm(now)) return 1;
    double allowance = free_calls_.get() + 1.0;
    double wanted = 1;  // this call
    double accepted = 0;
    for (std::size_t index = 0; index != levels_.size(); ++index) {
      const auto accepts = static_cast<double>(levels_[index].accepts.total(wrapped(now)));
      const double requests = accepts + static_cast<double>(levels_[index].others.total(wrapped(now)));
      accepted += accepts;
      if (index > index_of(level)) allowance -= requests;
      if (index == index_of(level)) wanted += requests;
    }
    // An overloaded dependency fails `1 - 1 / ratio` of what is sent. One that fails under half of that has
    // recovered, and the calls refused meanwhile must not go on counting against it.
    const double ratio = ratio_.get();
    const auto failed = static_cast<double>(failures_.total(wrapped(now)));
    if (2 * failed < (1 - 1 / ratio) * (accepted + failed)) return 1;
    return smaller(larger((allowance + ratio * accepted) / wanted, min_pass_rate_.get()), 1.0);
  }

  std::mutex reconfiguring_;
  setting<double> ratio_;
  setting<int> free_calls_;
  setting<double> min_pass_rate_;
  setting_group<calendar> slices_;
  const std::shared_ptr<clock> time_;
  /// The first slice whose window holds no failure; zero once a call has found that it has come.
  atomic<std::int64_t> calm_from_{0};
  alignas(cache_line) std::array<counts, 3> levels_{};
  recent_counts failures_;  ///< of every priority
};

}  // namespace detail

/// Copies share the counts, so give the same one to every pipeline that calls a dependency. Thread-safe.
class throttler : public detail::policy_handle<detail::throttle_rule> {
 public:
  explicit throttler(const throttle_options& options = {}, const std::shared_ptr<clock>& time = real_clock())
      : policy_handle(detail::share<detail::throttle_rule>(options, time)) {}

  /// Keeps the counts, which then expire at the new window's pace. Bad options throw, and change nothing.
  void reconfigure(const throttle_options& options) const { rule().reconfigure(options); }

  [[nodiscard]] throttler_snapshot snapshot() const noexcept { return rule().snapshot(); }
};

}  // namespace seawall
