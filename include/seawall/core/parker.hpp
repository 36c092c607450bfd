// Where one thread sleeps until another signals it. A signal is remembered if it comes first.
#pragma once

#include <condition_variable>
#include <mutex>

#include "seawall/core/time.hpp"

namespace seawall::detail {

class parker {
 public:
  /// Ends the wait early: what it waits for may still come.
  void interrupt() noexcept {
    const std::lock_guard lock(mutex_);
    interrupted_ = interrupted_ || !completed_;
    changed_.notify_one();
  }

  /// What the thread waits for has come. It may destroy the parker as soon as it sees that.
  void complete() noexcept {
    const std::lock_guard lock(mutex_);
    completed_ = true;
    changed_.notify_one();  // under the lock, or the sleeper could be gone by now
  }

  /// Whether an interruption came before completion did.
  [[nodiscard]] bool interrupted() noexcept {
    const std::lock_guard lock(mutex_);
    return interrupted_;
  }

  [[nodiscard]] bool completed() noexcept {
    const std::lock_guard lock(mutex_);
    return completed_;
  }

  [[nodiscard]] bool signalled() noexcept {
    const std::lock_guard lock(mutex_);
    return completed_ || interrupted_;
  }

  /// Returns on either signal, or when `steady_clock` reaches `limit`.
  void park(time_point limit = never) {
    std::unique_lock lock(mutex_);
    while (!completed_ && !interrupted_) {
      if (limit == never) {
        changed_.wait(lock);
      } else if (changed_.wait_until(lock, limit) == std::cv_status::timeout) {
        return;
      }
    }
  }

  void park_until_completed() {
    std::unique_lock lock(mutex_);
    while (!completed_) changed_.wait(lock);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool interrupted_ = false;
  bool completed_ = false;
};

}  // namespace seawall::detail
