// Ways for a test's threads to wait for each other, so that no test depends on how fast they run.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace seawall::test {

/// A count that only rises.
class progress {
 public:
  void step() {
    const std::lock_guard lock(mutex_);
    ++count_;
    changed_.notify_all();
  }

  void await(int count = 1) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return count_ >= count; });
  }

  [[nodiscard]] int count() const {
    const std::lock_guard lock(mutex_);
    return count_;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  int count_ = 0;
};

/// Polls a state that has no signal. It gives up after a minute, only so that a failure does not hang.
[[nodiscard]] inline bool eventually(const std::function<bool()>& holds) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::yield();
  }
  return true;
}

/// Joins on destruction. One thread type for every lambda keeps compile times down.
inline std::jthread in_thread(const std::function<void()>& body) {
  return std::jthread(body);
}

}  // namespace seawall::test
