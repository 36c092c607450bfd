// Adaptive timeout: a timeout that keeps a margin above a percentile of recent latencies, within bounds.
// At the deadline it acts as policies/timeout.hpp says. A call takes no lock and allocates nothing.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include "seawall/algorithms/log_scale.hpp"
#include "seawall/algorithms/recent_latency.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/detail/setting.hpp"
#include "seawall/engine/time_limit.hpp"

namespace seawall {

struct adaptive_timeout_options {
  /// From 0.5 to 0.99999.
  double percentile = 0.999;

  /// The timeout is this many times the percentile. From 1.1 to 100.
  double margin = 2;

  any_duration min_limit = std::chrono::milliseconds(10);

  /// Also the timeout until enough calls have been measured. At most an hour.
  any_duration max_limit = std::chrono::seconds(10);

  /// As in `timeout_options`.
  bool keep_late_value = false;
};

struct adaptive_timeout_snapshot {
  duration limit{};                   ///< what a call would get now
  std::optional<duration> latency{};  ///< the percentile; empty until enough calls have been measured
};

namespace detail {

// A call that timed out took at least its limit, and counts as that slow. So if more calls time out than the
// percentile allows, the estimate reaches the limit, and the margin lifts the limit. That takes dozens of
// calls, which an open breaker would not send, so a run of timeouts also doubles the limit at once.
class adaptive_timeout_rule {
 public:
  struct scope {
    deadline_rule::scope timed;
    duration limit;
  };

  explicit adaptive_timeout_rule(const adaptive_timeout_options& options)
      : latency_(options.percentile), announced_(options.max_limit.count()) {
    reconfigure(options);
  }

  SEAWALL_COLD static void check(const adaptive_timeout_options& options) {
    constexpr duration longest = std::chrono::hours(1);
    recent_latency::checked("adaptive_timeout.percentile", options.percentile);
    check_between("adaptive_timeout.margin", options.margin, 1.1, 100.0);
    check_between<duration>("adaptive_timeout.min_limit", options.min_limit, duration(1), longest);
    check_between<duration>("adaptive_timeout.max_limit", options.max_limit, options.min_limit, longest);
  }

  SEAWALL_COLD void reconfigure(const adaptive_timeout_options& options) {
    check(options);
    const std::lock_guard lock(reconfiguring_);
    latency_.follow(options.percentile);
    margin_.set(options.margin);
    keep_late_value_.set(options.keep_late_value);
    const bounds& old = bounds_in(edition_.get());
    if (old.least.get() == options.min_limit && old.most.get() == options.max_limit) return;
    const choice next = edition_.get() ^ edition_bit;
    bounds_[next / edition_bit].least.set(options.min_limit);
    bounds_[next / edition_bit].most.set(options.max_limit);
    edition_.set(next);
  }

  [[nodiscard]] scope enter(frame& call) const noexcept { return enter(call, call.now(), choose()); }

  [[nodiscard]] scope adopt(frame& call, quick_note note) const noexcept {
    const time_point now = call.now();
    return enter(call, now - time_since(note, now), note & choice_mask);
  }

  void leave(const scope& entered, frame& call) {
    // Read first: the listeners of a timeout take time too.
    const duration taken = until(entered.timed.deadline - entered.limit, call.now());
    const bool answered = call.result.ok() && !call.result.from_fallback && !call.result.from_cache;
    if (deadlines().leave(entered.timed, call, entered.limit)) {
      if (call.result.is_rejection() && is_local(call.result.code)) return;
      learn_timeout(larger(taken, entered.limit), entered.limit);
    } else if (answered) {
      learn_success(taken);
    } else {
      return;
    }
    if (const duration limit = limit_of(choose()); is_news(limit)) {
      call.notify(event_kind::timeout_changed, limit, {}, this);
    }
  }

  // The note holds the call's own limit below the low bits of its start.
  SEAWALL_INLINE bool quick_enter(quick_call& call, quick_note& note) const noexcept {
    const choice made = choose();
    const time_point now = call.env.time.exactly_now();
    call.deadline = smaller(call.deadline, after(now, limit_of(made)));
    note = to_note(now) << choice_bits | made;
    return true;
  }

  SEAWALL_NOINLINE bool quick_leave(const quick_call& call, quick_note note) noexcept {
    const time_point now = call.env.time.exactly_now();
    const duration taken = time_since(note, now);
    if (call.env.fair.is_in_doubt()) call.env.fair.succeeded(now - taken, now);
    if (taken >= limit_of(note & choice_mask)) return false;
    learn_success(taken);
    if (call.env.listening) [[unlikely]] {
      tell_if_changed(call.env, call.options);
    }
    return true;
  }

  [[nodiscard]] adaptive_timeout_snapshot snapshot() const noexcept {
    return {limit_of(choose()), latency_.estimate()};
  }

 private:
  /// A call's limit in 12 bits: a step of `log_scale`, and which of the two editions of the bounds applies.
  using choice = std::size_t;

  struct bounds {
    setting<duration> least;
    setting<duration> most;
  };

  static constexpr int run_length = 3;
  static constexpr unsigned step_bits = 11;
  static constexpr std::uint64_t step_mask = (1U << step_bits) - 1;
  static constexpr choice edition_bit = step_mask + 1;
  static constexpr unsigned choice_bits = step_bits + 1;
  static constexpr std::uint64_t choice_mask = edition_bit | step_mask;
  static_assert(log_scale::steps <= step_mask);

  /// Exact for a call of up to 52 days.
  static duration time_since(quick_note note, time_point now) noexcept {
    const quick_note shifted = (to_note(now) << choice_bits) - (note & ~choice_mask);
    return duration(static_cast<duration::rep>(shifted >> choice_bits));
  }

  [[nodiscard]] SEAWALL_INLINE choice choose() const noexcept {
    const std::optional<duration> latency = latency_.estimate();
    if (!latency) return edition_.get() | (log_scale::steps - 1);
    const duration wanted(static_cast<duration::rep>(static_cast<double>(latency->count()) * margin_.get()));
    return edition_.get() | larger<choice>(log_scale::step_of(wanted), raised_.load() & step_mask);
  }

  [[nodiscard]] const bounds& bounds_in(choice made) const noexcept { return bounds_[made / edition_bit]; }

  [[nodiscard]] SEAWALL_INLINE duration limit_of(choice made) const noexcept {
    const bounds& within = bounds_in(made);
    return smaller(larger(log_scale::upper_edge(made & step_mask), within.least.get()), within.most.get());
  }

  [[nodiscard]] deadline_rule deadlines() const noexcept { return deadline_rule(keep_late_value_.get()); }

  [[nodiscard]] scope enter(frame& call, time_point started, choice made) const noexcept {
    const duration limit = limit_of(made);
    return {deadlines().enter(call, after(started, limit), limit), limit};
  }

  SEAWALL_INLINE void learn_success(duration taken) noexcept {
    latency_.record(taken);
    if (timeouts_in_a_row_.load() != 0) timeouts_in_a_row_.store(0);
    for (std::uint64_t raised = raised_.load(); raised != 0;) {
      const std::uint64_t left = (raised >> step_bits) - 1;
      if (raised_.compare_exchange_weak(raised, left == 0 ? 0 : left << step_bits | (raised & step_mask)))
        break;
    }
  }

  SEAWALL_COLD void learn_timeout(duration taken, duration limit) noexcept {
    const bool in_a_run =
        timeouts_in_a_row_.load() >= run_length || timeouts_in_a_row_.fetch_add(1) + 1 >= run_length;
    // An outage says nothing more once the limit is at its top, and its samples would be slow to fade.
    if (!in_a_run || limit < bounds_in(edition_.get()).most.get()) latency_.record(taken);
    if (!in_a_run) return;
    // Twice the call's own limit, so that calls that time out together double it once.
    const std::uint64_t step = log_scale::step_of(2 * limit);
    const std::uint64_t successes = latency_.samples_to_rise() << step_bits;
    std::uint64_t raised = raised_.load();
    while (!raised_.compare_exchange_weak(raised, successes | larger(step, raised & step_mask))) {
    }
  }

  /// True for one caller after each change.
  bool is_news(duration limit) noexcept {
    return announced_.load() != limit.count() && announced_.exchange(limit.count()) != limit.count();
  }

  SEAWALL_NOINLINE void tell_if_changed(const environment& env, const call_options* options) noexcept {
    const duration limit = limit_of(choose());
    if (!is_news(limit)) return;
    event happened{
        .kind = event_kind::timeout_changed, .attempt = 1, .duration = limit, .source = {.state = this}};
    notify_listeners(env, happened, options);
  }

  setting<double> margin_;
  setting<bool> keep_late_value_;
  setting<choice> edition_;
  std::array<bounds, 2> bounds_;  ///< the other edition serves the calls that began before a change
  /// After a run of timeouts: for how many more successes, and below that, the least step.
  atomic<std::uint64_t> raised_{0};
  atomic<int> timeouts_in_a_row_{0};
  recent_latency latency_;
  atomic<std::int64_t> announced_;
  std::mutex reconfiguring_;
};

}  // namespace detail

/// Copies share the measurements, so give the same one to every pipeline that makes this kind of call.
/// Thread-safe.
class adaptive_timeout : public detail::policy_handle<detail::adaptive_timeout_rule> {
 public:
  explicit adaptive_timeout(const adaptive_timeout_options& options = {})
      : policy_handle(detail::share<detail::adaptive_timeout_rule>(options)) {}

  /// Keeps the measurements, unless the percentile changes. Bad options throw, and change nothing.
  void reconfigure(const adaptive_timeout_options& options) const { rule().reconfigure(options); }

  [[nodiscard]] adaptive_timeout_snapshot snapshot() const noexcept { return rule().snapshot(); }
};

}  // namespace seawall
