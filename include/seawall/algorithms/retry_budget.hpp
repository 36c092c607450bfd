// Retry budget: keeps retries to a share of recent calls, so that they cannot multiply the load on a
// dependency that is already failing. It is never asked about a first attempt. A call takes no lock.
//
//     seawall::retry_budget budget({.ratio = 0.1});
//     auto reads = seawall::pipeline_builder("reads").retry({.budget = budget}).build();
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "seawall/algorithms/pacer.hpp"
#include "seawall/core/real_clock.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/detail/platform.hpp"
#include "seawall/detail/setting.hpp"

namespace seawall {

struct retry_budget_options {
  /// Each call earns this share of a retry. From 0 to 100, in steps of a millionth.
  double ratio = 0.1;

  /// What this many calls earn is the most that can be saved up, though that is never less than one retry.
  int recent_calls = 1000;

  /// The floor: this many retries a second are allowed besides, so that a quiet client can retry too.
  int min_per_second = 5;
};

namespace detail {

class budget_rule {
 public:
  budget_rule(const retry_budget_options& options, const std::shared_ptr<clock>& time)
      : time_(checked(options, time)),
        floor_(time->now(), floor_rate(options), std::chrono::seconds(1), floor_rate(options)) {
    take_on(options);
  }

  static void check(const retry_budget_options& options) {
    check_between("retry_budget.ratio", options.ratio, 0.0, 100.0);
    check_at_least("retry_budget.recent_calls", options.recent_calls, 1);
    check_between("retry_budget.min_per_second", options.min_per_second, 0, 1'000'000);
  }

  void reconfigure(const retry_budget_options& options) {
    check(options);
    const std::lock_guard lock(reconfiguring_);
    floor_.change_rate(*time_, floor_rate(options), std::chrono::seconds(1), floor_rate(options));
    take_on(options);
    const std::int64_t most = most_saved_.get();
    for (std::int64_t saved = saved_.load(); saved > most && !saved_.compare_exchange_weak(saved, most);) {
    }
  }

  /// A call has begun. While calls are healthy the savings stay full, and this only reads.
  SEAWALL_INLINE void earn() noexcept {
    for (std::int64_t saved = saved_.load();;) {
      const std::int64_t most = most_saved_.get();
      if (saved >= most || saved_.compare_exchange_weak(saved, smaller(saved + earning_.get(), most))) return;
    }
  }

  /// A call earns once, however many of its policies share the budget. `earned` is the call's own.
  SEAWALL_INLINE void earn_once(const void*& earned) noexcept {
    if (std::exchange(earned, this) != this) earn();
  }

  /// On a machine. A call that a policy outside is repeating has earned already.
  void earn_for(auto& call) noexcept {
    if (!call.is_repeating) earn_once(call.earned());
  }

  /// Returns whether one more attempt may be made.
  [[nodiscard]] bool spend() noexcept {
    for (std::int64_t saved = saved_.load(); saved >= price;) {
      if (saved_.compare_exchange_weak(saved, saved - price)) return true;
    }
    return has_floor_.get() && floor_.book(*time_, duration::zero()).granted;
  }

  [[nodiscard]] std::int64_t available() const noexcept {
    return saved_.load() / price + (has_floor_.get() ? floor_.look(*time_).available : 0);
  }

 private:
  static constexpr std::int64_t price = 1'000'000;

  static const std::shared_ptr<clock>& checked(const retry_budget_options& options,
                                               const std::shared_ptr<clock>& time) {
    check(options);
    check_not_null("retry_budget.clock", time != nullptr);
    return time;
  }

  static int floor_rate(const retry_budget_options& options) noexcept {
    return larger(options.min_per_second, 1);
  }

  void take_on(const retry_budget_options& options) noexcept {
    const std::int64_t earning = saturate(options.ratio * price).count();
    earning_.set(earning);
    most_saved_.set(larger(earning * options.recent_calls, price));
    has_floor_.set(options.min_per_second != 0);
  }

  setting<std::int64_t> earning_;
  setting<std::int64_t> most_saved_;
  setting<bool> has_floor_;
  const std::shared_ptr<clock> time_;
  std::mutex reconfiguring_;
  pacer floor_;
  alignas(cache_line) atomic<std::int64_t> saved_{0};
};

struct budget_access;

}  // namespace detail

struct retry_budget_snapshot {
  std::int64_t available = 0;  ///< how many retries would be allowed now
};

/// Copies share one budget, so give the same one to every pipeline that calls a dependency. Thread-safe.
class retry_budget {
 public:
  explicit retry_budget(const retry_budget_options& options = {},
                        const std::shared_ptr<clock>& time = real_clock())
      : rule_(detail::share<detail::budget_rule>(options, time)) {}

  /// Keeps the savings, up to the new most, so a spent budget stays spent. Bad options throw, and change
  /// nothing.
  void reconfigure(const retry_budget_options& options) const { rule_->reconfigure(options); }

  [[nodiscard]] retry_budget_snapshot snapshot() const noexcept { return {rule_->available()}; }

 private:
  friend detail::budget_access;

  detail::shared<detail::budget_rule> rule_;
};

namespace detail {

struct budget_access {
  static budget_rule& rule(const retry_budget& budget) noexcept { return *budget.rule_; }
};

}  // namespace detail
}  // namespace seawall
