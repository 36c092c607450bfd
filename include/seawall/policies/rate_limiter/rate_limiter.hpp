// Rate limiter: admits calls at a steady rate, with a burst. A call that is too early is refused with the
// exact time to the next permit, or waits for its turn. A call takes no lock and allocates nothing.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>

#include "seawall/core/policy.hpp"
#include "seawall/core/real_clock.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/setting.hpp"
#include "seawall/policies/rate_limiter/layer.hpp"

namespace seawall {

struct rate_limit_options {
  /// One permit comes every `per / permits`. At most 50,000,000 a second.
  double permits = 0;
  any_duration per = std::chrono::seconds(1);

  /// How many unused permits are kept, and so how many calls may start at once. It starts with all of them.
  int burst = 1;

  /// A call whose permit comes within this time, and before its deadline, waits for it. At most a year.
  any_duration max_wait{};
};

struct rate_limiter_snapshot {
  int available = 0;
  duration retry_after{};  ///< until the next permit; zero if one is available
};

namespace detail {

class rate_rule : public idle_when_healthy {
 public:
  using options_type = rate_limit_options;

  template <class R, class Find>
  using layer_type = rate_layer<Find>;

  static constexpr bool has_short_note = true;

  rate_rule(const rate_limit_options& options, const std::shared_ptr<clock>& time)
      : max_wait_(checked(options, time).max_wait),
        burst_(options.burst),
        time_(time),
        permits_(time->now(), options.permits, options.per, options.burst) {}

  SEAWALL_COLD static void check(const rate_limit_options& options) {
    check_between<duration>("rate_limit.per", options.per, duration(1), pacer::horizon);
    check_at_least("rate_limit.burst", options.burst, 1);
    // Faster than this, rounding the interval would matter. Slower, a whole burst would take years to refill.
    const auto per = static_cast<double>(options.per.count());
    const double fewest = per * options.burst / static_cast<double>(pacer::horizon.count());
    check_between("rate_limit.permits", options.permits, fewest, per / 20);
    check_between<duration>("rate_limit.max_wait", options.max_wait, duration(0), std::chrono::years(1));
  }

  void reconfigure(const rate_limit_options& options) {
    check(options);
    const std::lock_guard lock(reconfiguring_);
    permits_.change_rate(*time_, options.permits, options.per, options.burst);
    max_wait_.set(options.max_wait);
    burst_.set(options.burst);
  }

  /// `time_left` is until the call's deadline, which is too late to start.
  [[nodiscard]] pacer::booking book(duration time_left) noexcept {
    return permits_.book(*time_, smaller(max_wait_.get(), larger(time_left - duration(1), duration::zero())));
  }

  [[nodiscard]] bool still_holds(duration late) noexcept { return permits_.still_holds(*time_, late); }

  void cancel(const pacer::booking& unused) noexcept { permits_.cancel(unused.receipt); }

  SEAWALL_INLINE bool quick_enter(const quick_call& /*call*/, quick_note& /*note*/) noexcept {
    return permits_.try_take(clock_access::of(*time_).exactly_now());
  }

  [[nodiscard]] rejection quick_refusal() const noexcept {
    const duration wait = permits_.look(*time_).next_in;
    return {wait > max_wait_.get() ? errc::rate_limited : errc{}, wait};
  }

  [[nodiscard]] rate_limiter_snapshot snapshot() const noexcept {
    const pacer::level seen = permits_.look(*time_);
    return {seen.available, seen.next_in};
  }

  [[nodiscard]] bool holds_back() const noexcept { return snapshot().available < burst_.get(); }

 private:
  SEAWALL_COLD static const rate_limit_options& checked(const rate_limit_options& options,
                                                        const std::shared_ptr<clock>& time) {
    check(options);
    check_not_null("rate_limit.clock", time != nullptr);
    return options;
  }

  setting<duration> max_wait_;
  setting<int> burst_;
  const std::shared_ptr<clock> time_;
  std::mutex reconfiguring_;
  pacer permits_;
};

}  // namespace detail

/// Copies share the permits, so one limiter can pace several pipelines. Thread-safe.
class rate_limiter : public detail::policy_handle<detail::rate_rule> {
 public:
  explicit rate_limiter(const rate_limit_options& options, const std::shared_ptr<clock>& time = real_clock())
      : policy_handle(detail::share<detail::rate_rule>(options, time)) {}

  /// Keeps the permits in hand, up to the new burst, so a drained limiter stays drained. Calls that are
  /// waiting keep their times. Bad options throw, and change nothing.
  void reconfigure(const rate_limit_options& options) const { rule().reconfigure(options); }

  [[nodiscard]] rate_limiter_snapshot snapshot() const noexcept { return rule().snapshot(); }
};

}  // namespace seawall
