// The threads of a pool in one process, and how each comes to be joined.
#pragma once

#include <exception>
#include <mutex>
#include <utility>

#include "seawall/detail/exceptions.hpp"
#include "seawall/detail/function.hpp"
#include "seawall/detail/list.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/detail/own_threads.hpp"
#include "seawall/policies/thread_pool/work_queue.hpp"
#include "seawall/policies/thread_pool/worker.hpp"

namespace seawall::detail {

class workers : pinned {
 public:
  workers(int threads, int max_queued, bool stopped) {
    if (stopped) queue().close();
    resize(threads, max_queued, [] {});
  }

  ~workers() {
    must_not_wait() ? queue().close() : stop();
    if (worker_list left = staff_->take_all(); !left.empty()) orphans_.adopt(std::move(left));
  }

  /// If a thread cannot be started, throws, and those that did start have been joined. Otherwise calls
  /// `resized()`, before any other change of size.
  template <class Resized>
  void resize(int threads, int max_queued, Resized resized) {
    const std::lock_guard lock(staff_->roster);
    const int hired = queue().want_workers(threads);
    worker_list fresh;
    if (const std::exception_ptr error = exception_from([&] { start(hired, fresh); })) {
      queue().dismiss(hired);
      std::rethrow_exception(error);
    }
    for (worker& one : fresh) one.begin();
    staff_->threads.splice(staff_->threads.end(), fresh);
    queue().set_capacity(threads, max_queued);
    resized();
  }

  /// Waits for accepted work to end, unless this thread is doing some of it.
  void stop() {
    queue().close();
    if (queue().is_served_by_this_thread() || is_exiting_here()) return;
    const std::lock_guard lock(joining_);
    staff_->take_all();  // and joins them, without the roster, which one of them may be about to take
  }

  [[nodiscard]] work_queue& queue() const noexcept { return staff_->queue; }

 private:
  /// What the threads share, since they may outlive the pool.
  struct staff {
    worker_list take_all() noexcept {
      const std::lock_guard lock(roster);
      return std::exchange(threads, {});
    }

    /// Each thread that leaves joins those that left before, so a pool that shrinks keeps one spare stack.
    void see_out(worker& leaver) noexcept {
      worker_list gone;  // joined after the lock is released
      const std::lock_guard lock(roster);
      for (auto next = threads.begin(); next != threads.end();) {
        const auto one = next++;
        if (worker::has_left(*one)) gone.splice(gone.end(), threads, one);
      }
      leaver.leave();
    }

    work_queue queue;
    std::mutex roster;
    worker_list threads;
  };

  SEAWALL_COLD void start(int count, worker_list& into) const {
    const shared_function<void(worker&)> life = [own = staff_,
                                                 &callbacks = orphans_.callbacks](worker& self) {
      own->queue.serve(callbacks);
      own->see_out(self);
    };
    for (; count != 0; --count) into.emplace_back(life);
  }

  orphaned_workers& orphans_ = orphaned_workers::here();
  const shared<staff> staff_ = share<staff>();
  std::mutex joining_;
};

}  // namespace seawall::detail
