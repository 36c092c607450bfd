// Thread-pool bulkhead: runs the inside on threads of its own, so that the caller can leave at its deadline
// or on cancellation even if the operation never looks at its stop token.
//
// THE OPERATION MAY OUTLIVE THE CALL. The pool runs a copy of it, so what it captures by reference can
// dangle. Capture by value, or by shared_ptr.
#pragma once

#include <memory>

#include "seawall/core/policy.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/lasting.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/detail/per_process.hpp"
#include "seawall/detail/setting.hpp"
#include "seawall/policies/thread_pool/work_queue.hpp"
#include "seawall/policies/thread_pool/workers.hpp"

namespace seawall {

struct thread_pool_options {
  /// All start with the pool. At most 10,000.
  int threads = 4;

  /// How many calls may wait for a thread, first in, first out.
  int max_queued = 0;
};

struct thread_pool_snapshot {
  int in_use = 0;  ///< includes work whose caller has left
  int queued = 0;
  int threads = 0;
  int max_queued = 0;
};

namespace detail {

/// A forked child starts workers of its own, when it first uses the pool.
class pool_rule : pinned {
 public:
  explicit pool_rule(const thread_pool_options& options) : options_(options) {
    check(options);
    own_workers();
  }

  ~pool_rule() { workers_.destroy(); }

  static void check(const thread_pool_options& options) {
    check_between("thread_pool.threads", options.threads, 1, 10'000);
    check_at_least("thread_pool.max_queued", options.max_queued, 0);
  }

  void reconfigure(const thread_pool_options& options) {
    check(options);
    own_workers().resize(options.threads, options.max_queued, [&] { options_.set(options); });
  }

  void stop() {
    stopped_.set(true);
    own_workers().stop();
  }

  /// A closed one, in a forked child that cannot start the threads.
  [[nodiscard]] work_queue& queue() const noexcept {
    return *try_or_handle([&] { return &own_workers().queue(); }, closed_queue);
  }

  // A task that a free worker is about to take counts as running.
  [[nodiscard]] thread_pool_snapshot snapshot() const noexcept {
    const workers* const own = workers_.find();
    if (own == nullptr) return {0, 0, options_.get().threads, options_.get().max_queued};
    const work_queue::load load = own->queue().current_load();
    const int starting = smaller(load.waiting, larger(load.threads - load.running, 0));
    return {load.running + starting, load.waiting - starting, load.threads, load.max_queued};
  }

  /// The `drop_without_waiting` of the binary that made this pool, and so will run its destructor.
  [[nodiscard]] workers::dropper dropper() const noexcept { return dropper_; }

 private:
  workers& own_workers() const {
    const thread_pool_options size = options_.get();
    return workers_.get(size.threads, size.max_queued, stopped_.get());
  }

  SEAWALL_COLD static work_queue* closed_queue() noexcept {
    static lasting<work_queue> queue;
    queue->close();
    return &*queue;
  }

  const workers::dropper dropper_ = &workers::drop_without_waiting;
  // Kept outside the workers' locks, which a fork can leave locked.
  setting<thread_pool_options> options_;
  setting<bool> stopped_;
  mutable per_process<workers> workers_;
};

}  // namespace detail

/// Copies share the threads. Destroying the last one, or the last pipeline that uses it, is a `shutdown`.
class thread_pool : public detail::policy_handle<detail::pool_rule> {
 public:
  explicit thread_pool(const thread_pool_options& options = {})
      : policy_handle(detail::share<detail::pool_rule>(options)) {}

  /// Starts more threads at once; surplus ones leave as their work ends. Work that was accepted still runs.
  /// Bad options, or a thread that cannot be started, throw and change nothing.
  void reconfigure(const thread_pool_options& options) const { rule().reconfigure(options); }

  /// Refuses new work with `errc::shut_down`, and waits until all that was accepted has ended.
  /// On one of the pool's own threads it does not wait.
  void shutdown() const { rule().stop(); }

  [[nodiscard]] thread_pool_snapshot snapshot() const noexcept { return rule().snapshot(); }
};

}  // namespace seawall
