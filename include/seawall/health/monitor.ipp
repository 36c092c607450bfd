// The rounds of a health check: wait, probe, tell the breaker, and wait again.
//
// A round gets one result, from the probe's end or from its timeout, whichever is first. Only that result
// sets the timer for the next round, so rounds never overlap, and their counts need no lock of their own.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "seawall/core/timer_queue.hpp"
#include "seawall/health/probe_runner.hpp"
#include "seawall/health_check.hpp"

namespace seawall::detail {

class health_monitor : public std::enable_shared_from_this<health_monitor> {
 public:
  template <class Probe>
  health_monitor(const circuit_breaker& breaker, Probe probe, const health_check_options& options)
      : options_(checked(options)),
        breaker_(policy_access::state(breaker)),
        env_(settings_for(options, breaker_->time_source())),
        timers_(env_.time.timers()),
        runner_(pipeline_builder(options.name).clock(env_.time_source), std::move(probe)) {}

  /// Once it has begun, `stop` must come before destruction.
  void begin() { set(next_round_, env_.time.now()); }

  /// From any thread, and from inside a probe or a listener.
  void stop() {
    if (!is_ours()) {
      left_alone_ = shared_from_this();
      return;
    }
    const uncancellable_thread meanwhile;
    std::unique_lock lock(mutex_);
    stopped_ = true;
    while (judging_ != std::thread::id() && judging_ != std::this_thread::get_id()) judged_.wait(lock);
    lock.unlock();
    timers_.cancel(next_round_);
    timers_.cancel(timeout_);
    let_go();
    runner_.stop();
  }

  [[nodiscard]] health_check_snapshot snapshot() const noexcept {
    if (!is_ours()) return seen_;
    const std::lock_guard lock(mutex_);
    return seen_;
  }

 private:
  /// A probe that has run for this long after its timeout no longer says anything about the dependency.
  static constexpr duration longest_overrun = std::chrono::minutes(1);

  /// False in a forked child, where no round comes, and any lock may be held by a thread that it lacks. A
  /// manual clock has no thread, so its rounds go on.
  [[nodiscard]] bool is_ours() const noexcept { return process_ == process_id() || !env_.time.is_real(); }

  struct alarm final : timer {
    alarm(health_monitor& monitor, void (health_monitor::*member)()) noexcept
        : owner(monitor), ring(member) {}

    // The owner is held, because user code may stop and drop it.
    void fire() noexcept override { (*owner.shared_from_this().*ring)(); }

    health_monitor& owner;
    void (health_monitor::*ring)();
  };

  static pipeline_settings settings_for(const health_check_options& options,
                                        const std::shared_ptr<clock>& time) {
    pipeline_settings settings;
    settings.name = options.name;
    settings.time_source = time;
    if (options.on_event) {
      settings.listeners = [listener = options.on_event](const event& happened) {
        ignoring_exceptions([&] { listener(happened); });
      };
    }
    return settings;
  }

  /// False if the check has been stopped.
  bool set(alarm& which, time_point due) {
    const std::lock_guard lock(mutex_);
    if (!stopped_ && due != never) timers_.set(which, due);
    return !stopped_;
  }

  [[nodiscard]] bool is_stopped() const noexcept {
    const std::lock_guard lock(mutex_);
    return stopped_;
  }

  void start_round() {
    // Passes from before the breaker last changed state say nothing about why it did.
    const std::uint64_t generation = breaker_->current_generation();
    if (std::exchange(generation_, generation) != generation) passes_in_a_row_ = 0;
    if (probing_.exchange(true)) return judge(std::nullopt);

    awaited_.store(true);
    const std::exception_ptr error = exception_from([&] {
      const time_point deadline = after(env_.time.now(), options_.timeout);
      if (!set(timeout_, deadline)) return;
      runner_.start(deadline, [self = shared_from_this()](const outcome<bool>& result) {
        self->probe_ended(probe_result_of(result));
      });
    });
    if (error) probe_ended(probe_record(blameless(verdict::transient()), {}, error));
  }

  void probe_ended(const probe_result& result) {
    const bool in_time = awaited_.exchange(false);
    if (in_time) timers_.cancel(timeout_);
    probing_.store(false);
    if (in_time) judge(result);
  }

  void time_out() {
    if (awaited_.exchange(false)) judge(probe_record(verdict::transient(), errc::timed_out));
  }

  [[nodiscard]] call_record missed_round() const noexcept {
    const bool is_lost = until(last_result_at_, env_.time.now()) > longest_overrun;
    return probe_record(is_lost ? blameless(verdict::transient()) : verdict::transient(), errc::timed_out);
  }

  void judge(const probe_result& probed) {
    if (probed) last_result_at_ = env_.time.now();
    const call_record result = probed ? *probed : missed_round();
    if (!count(result.judgement())) return;
    const time_point next = after(env_.time.now(), options_.interval);
    call_record record = result;
    const frame round(env_, record, nullptr);
    round.notify(result.ok() ? event_kind::call_succeeded : event_kind::call_failed);
    if (!is_stopped()) tell_breaker(round);

    std::unique_lock lock(mutex_);
    // Without memory for its timer the check ends here, so it lets go as if it had been stopped.
    const bool goes_on =
        !stopped_ && (next == never || !exception_from([&] { timers_.set(next_round_, next); }));
    if (!goes_on) {
      lock.unlock();
      let_go();
      lock.lock();
    }
    judging_ = {};
    judged_.notify_all();
  }

  /// False if the check has been stopped. Otherwise `stop` now waits for `judge` to end.
  bool count(verdict judged) {
    const std::lock_guard lock(mutex_);
    if (stopped_) return false;
    judging_ = std::this_thread::get_id();
    const bool passed = judged.is_success();
    if (!passed && !judged.blames_dependency()) return true;
    ++(passed ? seen_.successes : seen_.failures);
    passes_in_a_row_ = passed ? passes_in_a_row_ + 1 : 0;
    failures_in_a_row_ = passed ? 0 : failures_in_a_row_ + 1;
    if (failures_in_a_row_ >= options_.failures_to_open) seen_.healthy = false;
    if (passes_in_a_row_ >= options_.successes_to_close) seen_.healthy = true;
    return true;
  }

  void tell_breaker(const frame& round) {
    if (round.result.ok()) {
      if (passes_in_a_row_ < options_.successes_to_close) return;
      breaker_->close_since(generation_, round);
      holding_ = holding_ && breaker_->snapshot().unhealthy;
    } else if (!round.result.judgement().blames_dependency()) {
      let_go();
      holding_ = false;
    } else if (!snapshot().healthy) {
      holding_ = true;
      breaker_->hold_open(round);
    }
  }

  /// If no probe may ever pass, a breaker that stayed held would never close.
  void let_go() noexcept {
    if (holding_) breaker_->release_hold();
  }

  const std::uint64_t process_ = process_id();
  std::shared_ptr<health_monitor> left_alone_;
  const health_check_options options_;
  const shared<breaker_rule> breaker_;
  const environment env_;
  timer_queue& timers_;
  probe_runner runner_;
  alarm next_round_{*this, &health_monitor::start_round};
  alarm timeout_{*this, &health_monitor::time_out};
  atomic<bool> probing_{false};  ///< a probe has not ended, though it may have timed out
  atomic<bool> awaited_{false};  ///< this round has no result yet

  std::uint64_t generation_ = 0;  // the breaker's, when this round began
  std::int64_t passes_in_a_row_ = 0;
  std::int64_t failures_in_a_row_ = 0;
  time_point last_result_at_;  // of a probe that ran
  bool holding_ = false;

  mutable std::mutex mutex_;
  std::condition_variable judged_;
  std::thread::id judging_;
  health_check_snapshot seen_;
  bool stopped_ = false;
};

}  // namespace seawall::detail

namespace seawall {

SEAWALL_COLD_SOURCE void health_check::begin(const circuit_breaker& breaker, detail::blocking_probe probe,
                                             const health_check_options& options) {
  monitor_ = std::make_shared<detail::health_monitor>(breaker, std::move(probe), options);
  monitor_->begin();
}

SEAWALL_COLD_SOURCE void health_check::begin(const circuit_breaker& breaker, detail::callback_probe probe,
                                             const health_check_options& options) {
  monitor_ = std::make_shared<detail::health_monitor>(breaker, std::move(probe), options);
  monitor_->begin();
}

SEAWALL_COLD_SOURCE health_check::~health_check() {
  if (monitor_) monitor_->stop();
}

SEAWALL_COLD_SOURCE health_check_snapshot health_check::snapshot() const noexcept {
  return monitor_ ? monitor_->snapshot() : health_check_snapshot{};
}

}  // namespace seawall
