// A pool's workers, and the thread that tends them between calls: it reaps those that have died or been
// dismissed, and starts their replacements. Thread-safe. No process is started or waited for under the lock.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <limits>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "seawall/core/environment.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/exceptions.hpp"
#include "seawall/process/worker.hpp"

namespace seawall::detail {

/// Keeps a pool from starting a broken command over and over. Thread-safe.
///
/// Its time is the calling pipeline's, so that a retry on a manual clock outwaits it as one on the real clock
/// does.
class restart_pacing {
 public:
  struct hold {
    process_error cause;
    duration left;
  };

  explicit restart_pacing(backoff waits) noexcept : waits_(std::move(waits)) {}

  /// Workers that were started in one round and fail together count as one failure.
  [[nodiscard]] std::uint64_t round() const noexcept {
    const std::lock_guard lock(mutex_);
    return round_;
  }

  [[nodiscard]] bool is_failing() const noexcept {
    const std::lock_guard lock(mutex_);
    return cause_.has_value();
  }

  /// Nothing if a worker may be started.
  [[nodiscard]] std::optional<hold> held(const environment& env) const {
    const time_point now = env.time.now();
    const std::lock_guard lock(mutex_);
    // Readings of two clocks cannot be compared.
    if (!cause_ || clock_ != clock_of(env) || now >= next_start_) return std::nullopt;
    return hold{*cause_, next_start_ - now};
  }

  void succeeded() noexcept {
    const std::lock_guard lock(mutex_);
    cause_.reset();
    failures_ = 0;
    wait_ = {};
  }

  /// Returns how long until the next start. A user's backoff that throws leaves the wait as it was.
  duration failed(std::uint64_t started_in, const process_error& cause, const environment& env) {
    const time_point now = env.time.now();
    std::unique_lock lock(mutex_);
    if (started_in == round_) {
      const backoff_input input{smaller(failures_, std::numeric_limits<int>::max() - 1) + 1, wait_,
                                env.next_stream()};
      duration wait = wait_;
      lock.unlock();
      ignoring_exceptions([&] { wait = backoff_access::wait(waits_, input); });
      lock.lock();
      if (started_in == round_) {
        ++round_;
        failures_ = input.retry;
        wait_ = wait;
        cause_ = cause;
        clock_ = clock_of(env);
        next_start_ = after(now, wait);
      }
    }
    return cause_ && clock_ == clock_of(env) ? until(now, next_start_) : duration::zero();
  }

 private:
  // A plugin has a real clock of its own, which tells the same time.
  static const void* clock_of(const environment& env) noexcept {
    return env.time.is_real() ? nullptr : &env.time;
  }

  const backoff waits_;
  mutable std::mutex mutex_;
  std::uint64_t round_ = 0;
  int failures_ = 0;
  duration wait_{};
  std::optional<process_error> cause_;
  const void* clock_ = nullptr;
  time_point next_start_;
};

class process_supervisor : pinned {
 public:
  using stage = process_worker::stage;

  /// A command that cannot start is no error here: the first call says so.
  explicit process_supervisor(const process_pool_options& options) : restarts(options.restart_backoff) {
    idle_.reserve(static_cast<std::size_t>(options.workers));
    for (int count = 0; count < options.workers; ++count) {
      idle_.push_back(&workers_.emplace_back(options));
      start(workers_.back());
    }
    tender_.start([this] { tend(); });
  }

  ~process_supervisor() { dismiss_all(); }

  worker_report start(process_worker& worker) {
    worker.round = restarts.round();
    worker_report report = worker.start();
    if (report.is == worker_report::result::done) started_.fetch_add(1, relaxed);
    return report;
  }

  /// For the holder of a permit. It waits only if the tending thread has the last idle worker in hand.
  process_worker& take() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [&] { return !idle_.empty(); });
    process_worker& worker = *idle_.back();
    idle_.pop_back();
    return worker;
  }

  /// However the call has ended. The worker is still busy if memory ran out for its reply.
  void give_back(process_worker& worker) noexcept {
    if (worker.now_at() == stage::busy) worker.kill();
    if (worker.now_at() == stage::vacant && !restarts.is_failing())
      ignoring_exceptions([&] { start(worker); });
    const std::lock_guard lock(mutex_);
    // The next call gets a worker that is warm, if there is one.
    idle_.insert(worker.now_at() == stage::ready ? idle_.end() : idle_.begin(), &worker);
    returned_.notify_one();
  }

  /// Only when no call is left. Returns when every process has been reaped.
  void dismiss_all() noexcept {
    const std::lock_guard lock(dismissal_);
    tender_.stop();
    for (process_worker& worker : workers_) worker.dismiss();
    for (process_worker& worker : workers_) {
      while (worker.now_at() == stage::leaving) worker.await_vacancy();
    }
  }

  [[nodiscard]] std::uint64_t started() const noexcept { return started_.load(relaxed); }

  restart_pacing restarts;

 private:
  void tend() noexcept {
    while (process_worker* vacated = take_vacated()) give_back(*vacated);
  }

  process_worker* take_vacated() noexcept {
    const std::lock_guard lock(mutex_);
    for (auto place = idle_.begin(); place != idle_.end(); ++place) {
      process_worker* const worker = *place;
      if (!worker->tend()) continue;
      idle_.erase(place);
      return worker;
    }
    return nullptr;
  }

  std::deque<process_worker> workers_;
  atomic<std::uint64_t> started_{0};
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<process_worker*> idle_;  // has room for all
  std::mutex dismissal_;
  ticker tender_;
};

}  // namespace seawall::detail
