// Thread-pool bulkhead: runs the inside on threads of its own, so that the caller can leave at its deadline
// or on cancellation even if the operation never looks at its stop token.
//
// THE OPERATION MAY OUTLIVE THE CALL. The pool runs a copy of it, so what it captures by reference can
// dangle. Capture by value, or by shared_ptr.
#pragma once

#include <memory>
#include <optional>

#include "seawall/core/policy.hpp"
#include "seawall/detail/own_threads.hpp"
#include "seawall/detail/setting.hpp"
#include "seawall/engine/plan.hpp"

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

class work_queue;
class workers;

struct pool_layer : pass_through {
  struct job;
  using memory = std::shared_ptr<job>;

  static constexpr bool hands_off = true;

  static step enter(call_machine& call);
  static step resume(call_machine& call, wake how);
  static bool withdraw(call_machine& call) noexcept;
  static void drop_owner(const void* state, std::shared_ptr<const void>& owner) noexcept;
};

/// Queues a whole call on the plan's first pool. `operation` is an `operation_ref` of the plan's type.
std::optional<rejection> submit_to_pool(const policy_stack& stack, const call_plan& plan,
                                        const call_options& options, const void* operation);

/// A forked child starts workers of its own, when it first uses the pool.
class pool_rule : pinned {
 public:
  using options_type = thread_pool_options;

  template <class R, class Find>
  using layer_type = pool_layer;

  explicit pool_rule(const thread_pool_options& options);

  ~pool_rule();

  static void check(const thread_pool_options& options) {
    check_between("thread_pool.threads", options.threads, 1, 10'000);
    check_at_least("thread_pool.max_queued", options.max_queued, 0);
  }

  void reconfigure(const thread_pool_options& options);

  void stop();

  /// A closed one, in a forked child that cannot start the threads.
  [[nodiscard]] work_queue& queue() const noexcept;

  // A task that a free worker is about to take counts as running.
  [[nodiscard]] thread_pool_snapshot snapshot() const noexcept;

  /// The `drop_without_waiting` of the binary that made this pool, and so will run its destructor.
  void (*const dropper)(std::shared_ptr<const void>) noexcept = &drop_without_waiting;

 private:
  workers& own_workers() const;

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

#ifndef SEAWALL_SEPARATE_COMPILATION
#include "seawall/policies/thread_pool/layer.ipp"
#include "seawall/policies/thread_pool/thread_pool.ipp"
#endif
