// A pool's workers, and the thread that tends them between calls: it reaps those that have died or been
// dismissed, and starts their replacements. Thread-safe. No process is started or waited for under the lock.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "seawall/detail/atomic.hpp"
#include "seawall/process/restart_pacing.hpp"
#include "seawall/process/ticker.hpp"
#include "seawall/process/worker.hpp"

namespace seawall::detail {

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
    tender_.start(process_tick, [this] { tend(); });
  }

  process_supervisor(const process_supervisor&) = delete;
  process_supervisor& operator=(const process_supervisor&) = delete;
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
