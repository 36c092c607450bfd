// The threads of a pool, and how each comes to be joined. None is ever detached.
#pragma once

#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/exceptions.hpp"
#include "seawall/detail/list.hpp"
#include "seawall/policies/thread_pool/work_queue.hpp"

namespace seawall::detail {

/// One thread, which is joined when this is destroyed.
class worker : pinned {
 public:
  explicit worker(const std::shared_ptr<work_queue>& queue)
      : thread_([this, queue] {
          queue->serve();
          left_.store(true);
        }) {}

  ~worker() { thread_.join(); }

  [[nodiscard]] static bool has_left(const worker& one) noexcept { return one.left_.load(); }

 private:
  atomic<bool> left_{false};
  std::thread thread_;
};

/// A list, so that a destructor can hand its workers on without allocating.
using crew = std::list<worker>;

/// A worker cannot join itself. When one drops the last handle to its own pool, or an async call does, the
/// pool's threads come here, to be joined when that next happens, or at exit.
class orphaned_workers : pinned {
 public:
  static void adopt(crew threads) {
    // Never destroyed: the worker that comes here may do so while the program is exiting.
    alignas(orphaned_workers) static unsigned char room[sizeof(orphaned_workers)];
    static orphaned_workers& all = *::new (room) orphaned_workers();
    static const joiner at_exit{all};
    const std::lock_guard lock(all.mutex_);
    all.threads_.remove_if(worker::has_left);
    all.threads_.splice(all.threads_.end(), threads);
  }

 private:
  struct joiner {
    ~joiner() {
      crew left;
      const std::lock_guard lock(all.mutex_);
      left.swap(all.threads_);
    }

    orphaned_workers& all;
  };

  std::mutex mutex_;
  crew threads_;
};

class workers : pinned {
 public:
  workers() = default;

  ~workers() {
    must_not_wait() ? queue_->close() : stop();
    if (!threads_.empty()) orphaned_workers::adopt(std::move(threads_));
  }

  /// Any pool that goes with `owner` finishes its work in the background.
  static void drop_without_waiting(std::shared_ptr<const void> owner) noexcept {
    const bool before = std::exchange(must_not_wait(), true);
    owner.reset();
    must_not_wait() = before;
  }

  /// If a thread cannot be started, throws, and the size stays as it was. Those that have left since the last
  /// time are joined here.
  void resize(int threads, int max_queued) {
    const std::lock_guard lock(resizing_);
    threads_.remove_if(worker::has_left);
    int missing = queue_->want_workers(threads);
    const std::exception_ptr error = exception_from([&] {
      for (; missing != 0; --missing) threads_.emplace_back(queue_);
    });
    if (!error) return queue_->set_capacity(threads, max_queued);
    queue_->dismiss(missing);
    std::rethrow_exception(error);
  }

  /// Waits for accepted work to end, unless this thread is doing some of it.
  void stop() {
    queue_->close();
    if (queue_->is_served_by_this_thread()) return;
    const std::lock_guard lock(joining_);
    crew all;  // joined without `resizing_`, which one of them may be about to take
    const std::lock_guard unchanging(resizing_);
    all.swap(threads_);
  }

  [[nodiscard]] work_queue& queue() const noexcept { return *queue_; }

 private:
  static bool& must_not_wait() noexcept {
    thread_local bool flag = false;
    return flag;
  }

  std::shared_ptr<work_queue> queue_ = std::make_shared<work_queue>();
  std::mutex joining_;
  std::mutex resizing_;
  crew threads_;
};

}  // namespace seawall::detail
