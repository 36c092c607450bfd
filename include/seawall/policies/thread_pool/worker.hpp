// One thread of a pool, and where it is kept if its pool cannot wait for it.
#pragma once

#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include "seawall/core/parker.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/function.hpp"
#include "seawall/detail/list.hpp"
#include "seawall/detail/own_threads.hpp"
#include "seawall/detail/per_process.hpp"
#include "seawall/detail/platform.hpp"

namespace seawall::detail {

/// A thread that does nothing until `begin`, and is joined when this is destroyed.
class worker : pinned {
 public:
  explicit worker(const shared_function<void(worker&)>& life)
      : thread_([this, life] {
          const uncancellable_thread for_life;
          gate_.park();
          if (!gate_.completed()) return;
          watch_for_exit();
          life(*this);
        }) {}

  ~worker() {
    const uncancellable_thread meanwhile;
    gate_.interrupt();
    thread_.join();
  }

  void begin() noexcept { gate_.complete(); }

  /// By its own thread, once that needs no more locks.
  void leave() noexcept { left_.store(true); }

  [[nodiscard]] static bool has_left(const worker& one) noexcept { return one.left_.load(); }
  [[nodiscard]] bool is_this_thread() const noexcept {
    return thread_.get_id() == std::this_thread::get_id();
  }

  /// This must then never be destroyed.
  void detach() noexcept { thread_.detach(); }

 private:
  parker gate_;
  atomic<bool> left_{false};
  std::thread thread_;
};

/// A list, so that a destructor can hand its workers on without allocating.
using worker_list = std::list<worker>;

/// A worker cannot join itself. When one drops the last handle to its own pool, or an async call does, the
/// pool's threads come here, to be joined when that next happens, or at exit.
class orphaned_workers : pinned {
 public:
  /// Asked for when a pool starts: by the time that it is dropped, the program may be exiting.
  static orphaned_workers& here() {
    [[maybe_unused]] static const int registered = std::atexit(join_at_exit);
    return all().get();
  }

  void adopt(worker_list threads) noexcept {
    const std::lock_guard lock(mutex_);
    if (is_exiting_here()) return give_up(threads);
    threads_.remove_if(worker::has_left);
    threads_.splice(threads_.end(), threads);
    // Once more, so that the work ends before any static that has been made since is destroyed.
    if (!std::exchange(join_is_due_, true)) std::atexit(join_at_exit);
  }

  callbacks_in_progress& callbacks = callbacks_in_progress::here();

 private:
  static per_process<orphaned_workers>& all() noexcept {
    static per_process<orphaned_workers> orphans;
    return orphans;
  }

  static void join_at_exit() noexcept {
    const uncancellable_thread meanwhile;
    if (orphaned_workers* const own = all().find()) own->join_all();
  }

  void join_all() noexcept {
    // A call that has just told its caller of its end may be about to drop its pool.
    if (!is_exiting_here()) callbacks.await_none();
    while (join_those_here()) {
    }
  }

  /// False if there were none. Their work may drop other pools.
  bool join_those_here() noexcept {
    worker_list taken;  // joined after the lock is released
    const std::lock_guard lock(mutex_);
    join_is_due_ = false;
    taken.swap(threads_);
    bool exits_on_ours = is_exiting_here();
    for (const worker& one : taken) exits_on_ours = exits_on_ours || one.is_this_thread();
    if (exits_on_ours) give_up(taken);
    return !taken.empty();
  }

  void give_up(worker_list& threads) noexcept {
    for (worker& one : threads) one.detach();
    given_up_.splice(given_up_.end(), threads);
  }

  std::mutex mutex_;
  worker_list threads_;
  worker_list given_up_;
  bool join_is_due_ = false;
};

}  // namespace seawall::detail
