// The bounded queue between a thread pool's callers and its workers. The workers share its ownership.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "seawall/core/errors.hpp"
#include "seawall/detail/list.hpp"
#include "seawall/detail/own_threads.hpp"

namespace seawall::detail {

class pool_task : public list_node {
 public:
  /// On a worker, which counts as busy.
  virtual void run() noexcept = 0;

  /// On the same worker, once it counts as free: whoever this wakes can have it.
  virtual void finish() noexcept = 0;

 protected:
  ~pool_task() = default;

 private:
  friend class work_queue;

  std::shared_ptr<pool_task> self_;  // while queued
};

class work_queue {
 public:
  struct load {
    int running;
    int waiting;
    int threads;
    int max_queued;
  };

  /// Returns how many workers are missing, which now count as hired: start them, or `dismiss` them. Surplus
  /// ones leave when they have no task.
  [[nodiscard]] int want_workers(int count) noexcept {
    const std::lock_guard lock(mutex_);
    wanted_ = count;
    changed_.notify_all();
    const int missing = closed_ || workers_ > count ? 0 : count - workers_;
    workers_ += missing;
    return missing;
  }

  /// Those who were just hired will never serve. The pool keeps the size that it had.
  void dismiss(int hired) noexcept {
    const std::lock_guard lock(mutex_);
    workers_ -= hired;
    wanted_ = threads_;
    changed_.notify_all();
  }

  /// Tasks that have been accepted stay.
  void set_capacity(int threads, int max_queued) noexcept {
    const std::lock_guard lock(mutex_);
    threads_ = threads;
    max_queued_ = max_queued;
  }

  [[nodiscard]] std::optional<errc> push(const std::shared_ptr<pool_task>& task) noexcept {
    {
      const std::lock_guard lock(mutex_);
      if (closed_) return errc::shut_down;
      if (running_ + tasks_.size() - threads_ >= max_queued_) return errc::bulkhead_full;
      task->self_ = task;
      tasks_.push_back(*task);
    }
    changed_.notify_one();
    return std::nullopt;
  }

  /// Takes back a task that the caller also owns. False if a worker has taken it already.
  bool withdraw(pool_task& task) noexcept {
    const std::lock_guard lock(mutex_);
    if (!task.linked()) return false;
    tasks_.erase(task);
    task.self_.reset();
    return true;
  }

  /// Refuses new tasks. Those accepted still run.
  void close() noexcept {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  /// A worker's life: returns when the queue is closed and empty, or has no more need of this worker.
  void serve(callbacks_in_progress& callbacks) noexcept {
    server self;
    while (std::shared_ptr<pool_task> task = take(self)) {
      task->run();
      count_as_free();
      const callbacks_in_progress::entry counted(callbacks);
      task->finish();
      task.reset();
    }
  }

  [[nodiscard]] bool is_served_by_this_thread() const noexcept {
    const std::lock_guard lock(mutex_);
    return servers_.any_of([](const server& one) { return one.thread == std::this_thread::get_id(); });
  }

  [[nodiscard]] load current_load() const noexcept {
    const std::lock_guard lock(mutex_);
    return {running_, tasks_.size(), threads_, max_queued_};
  }

 private:
  // Not a thread-local variable, of which a plugin would have its own.
  struct server : list_node {
    std::thread::id thread = std::this_thread::get_id();
  };

  std::shared_ptr<pool_task> take(server& self) noexcept {
    std::unique_lock lock(mutex_);
    if (!self.linked()) servers_.push_back(self);
    while (tasks_.empty() && !closed_ && workers_ <= wanted_) changed_.wait(lock);
    if (tasks_.empty() || workers_ > wanted_) {
      --workers_;
      servers_.erase(self);
      return nullptr;
    }
    ++running_;
    return std::move(tasks_.pop_front().self_);
  }

  void count_as_free() noexcept {
    const std::lock_guard lock(mutex_);
    --running_;
  }

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  intrusive_list<pool_task> tasks_;
  intrusive_list<server> servers_;
  int threads_ = 0;
  int max_queued_ = 0;
  int workers_ = 0;
  int wanted_ = 0;  // `threads_`, but while more are being started
  int running_ = 0;
  bool closed_ = false;
};

}  // namespace seawall::detail
