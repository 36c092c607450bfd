// The threads of a pool, and how each comes to be joined. None is ever detached.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "seawall/detail/list.hpp"
#include "seawall/policies/thread_pool/work_queue.hpp"

namespace seawall::detail {

/// A worker cannot join itself. When one drops the last handle to its own pool, or an async call does, the
/// pool's threads come here, to be joined when that next happens, or at exit.
class orphaned_workers : pinned {
 public:
  static void adopt(std::vector<std::thread> threads, const std::shared_ptr<work_queue>& queue) {
    static orphaned_workers all;
    const std::lock_guard lock(all.mutex_);
    std::erase_if(all.crews_, [](const std::unique_ptr<crew>& old) { return old->queue.expired(); });
    all.crews_.push_back(std::make_unique<crew>());
    all.crews_.back()->threads = std::move(threads);
    all.crews_.back()->queue = queue;
  }

 private:
  struct crew : pinned {
    ~crew() {
      for (std::thread& thread : threads) thread.join();
    }

    std::vector<std::thread> threads;
    std::weak_ptr<work_queue> queue;  // expires when the last of the threads has finished
  };

  std::mutex mutex_;
  std::vector<std::unique_ptr<crew>> crews_;
};

class workers : pinned {
 public:
  explicit workers(std::shared_ptr<work_queue> queue) noexcept : queue_(std::move(queue)) {}

  ~workers() {
    must_not_wait() ? queue_->close() : stop();
    if (!threads_.empty()) orphaned_workers::adopt(std::move(threads_), queue_);
  }

  /// Any pool that goes with `owner` finishes its work in the background.
  static void drop_without_waiting(std::shared_ptr<const void> owner) noexcept {
    const bool before = std::exchange(must_not_wait(), true);
    owner.reset();
    must_not_wait() = before;
  }

  void start(int count) {
    threads_.reserve(static_cast<std::size_t>(count));
    for (int started = 0; started < count; ++started)
      threads_.emplace_back([queue = queue_] { queue->serve(); });
  }

  /// Waits for accepted work to end, unless this thread is doing some of it.
  void stop() {
    queue_->close();
    if (queue_->is_served_by_this_thread()) return;
    const std::lock_guard lock(joining_);
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
  }

  [[nodiscard]] work_queue& queue() const noexcept { return *queue_; }

 private:
  static bool& must_not_wait() noexcept {
    thread_local bool flag = false;
    return flag;
  }

  std::shared_ptr<work_queue> queue_;
  std::mutex joining_;
  std::vector<std::thread> threads_;
};

}  // namespace seawall::detail
