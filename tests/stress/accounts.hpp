// Counters that many threads keep, and ways to wait that hold however slow the machine is.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <fstream>
#include <functional>
#include <mutex>
#include <random>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "seawall/core/timer_queue.hpp"
#include "seawall/seawall.hpp"

namespace stress {

/// Adding acquires nothing, so threads that only count hide no race between them from ThreadSanitizer.
class counter {
 public:
  /// Returns the new count.
  long add(long amount = 1) { return count_.fetch_add(amount, std::memory_order_release) + amount; }
  [[nodiscard]] long get() const { return count_.load(std::memory_order_acquire); }

 private:
  std::atomic<long> count_{0};
};

/// Counts itself for as long as it lives.
class presence {
 public:
  explicit presence(counter& present) : present_(present), place_(present.add()) {}
  presence(const presence& other) : presence(other.present_) {}
  presence& operator=(const presence&) = delete;
  ~presence() { present_.add(-1); }

  /// How many there were when this one came, itself included.
  [[nodiscard]] long place() const { return place_; }

 private:
  counter& present_;
  long place_;
};

/// In [0, count).
inline int roll(int count) {
  static counter streams;
  thread_local std::mt19937 bits(static_cast<unsigned>(streams.add()));
  return static_cast<int>(bits() % static_cast<unsigned>(count));
}

inline std::chrono::microseconds up_to(std::chrono::microseconds longest) {
  return std::chrono::microseconds(1 + roll(static_cast<int>(longest.count())));
}

/// False only after so long that the condition will never hold.
inline bool eventually(const std::function<bool()>& condition) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

/// Threads that each repeat a job until the crowd is destroyed.
class crowd {
 public:
  void add(int count, const std::function<void()>& job) {
    for (int added = 0; added < count; ++added) {
      threads_.emplace_back([job](const std::stop_token& stop) {
        while (!stop.stop_requested()) job();
      });
    }
  }

  /// Lets them run for `at_least`, and then until `enough`, and joins them. False if that never came.
  bool run(std::chrono::milliseconds at_least, const std::function<bool()>& enough) {
    std::this_thread::sleep_for(at_least);
    const bool reached = eventually(enough);
    for (std::jthread& thread : threads_) thread.request_stop();
    threads_.clear();
    return reached;
  }

 private:
  std::vector<std::jthread> threads_;
};

/// Gives calls their stop tokens, and cancels the latest when told to.
class canceller {
 public:
  std::stop_token new_token() {
    const std::stop_source source;
    const std::lock_guard lock(mutex_);
    latest_ = source;
    return source.get_token();
  }

  void cancel_latest() {
    std::stop_source victim(std::nostopstate);
    {
      const std::lock_guard lock(mutex_);
      std::swap(victim, latest_);
    }
    victim.request_stop();
  }

 private:
  std::mutex mutex_;
  std::stop_source latest_{std::nostopstate};
};

/// Starts the real clock's timer thread, if nothing has.
inline std::size_t pending_timers() {
  return seawall::detail::clock_access::of(*seawall::real_clock()).timers().size();
}

/// Threads that have called `enlist_this_thread` and have not ended.
inline counter enlisted_threads;

inline void enlist_this_thread() {
  thread_local const presence self(enlisted_threads);
}

/// All the threads of the process, where the system says, as Linux does. Elsewhere, those enlisted.
inline long live_threads() {
  std::ifstream status("/proc/self/status");
  long count = enlisted_threads.get();
  for (std::string word; status >> word;) {
    if (word == "Threads:") status >> count;
  }
  return count;
}

}  // namespace stress
