// What the end of the program must know of the threads that the library starts to run users' code.
#pragma once

#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"
#include "seawall/detail/list.hpp"
#include "seawall/detail/per_process.hpp"

namespace seawall::detail {

/// Whether this is a thread of ours on which `exit` is destroying the statics. It must then wait for no
/// other, since any of them may be waiting for it.
SEAWALL_ONE_PER_PROCESS inline bool& is_exiting_here() noexcept {
  thread_local bool exiting = false;
  return exiting;
}

/// Whether a thread pool that is destroyed now, on this thread, must leave its work to end in the background.
SEAWALL_ONE_PER_PROCESS inline bool& must_not_wait() noexcept {
  thread_local bool flag = false;
  return flag;
}

/// Any pool that goes with `owner` finishes its work in the background.
inline void drop_without_waiting(std::shared_ptr<const void> owner) noexcept {
  const bool before = std::exchange(must_not_wait(), true);
  owner.reset();
  must_not_wait() = before;
}

/// For a new thread. `exit` destroys the thread's own variables before any static.
///
/// Not in a shared library. There such a variable keeps `dlclose` from unloading it, and the thread would
/// wait for a `dlopen` whose constructors may be waiting for the thread.
inline void watch_for_exit() noexcept {
#if !defined(_WIN32) && (defined(__PIE__) || !defined(__PIC__))
  struct watch {
    ~watch() { is_exiting_here() = true; }
  };
  thread_local const watch until_the_thread_ends;
#endif
}

/// How many of our threads are telling a caller that its call has ended, or tidying up after that. The caller
/// may leave `main` meanwhile.
class callbacks_in_progress : pinned {
 public:
  class entry : pinned {
   public:
    explicit entry(callbacks_in_progress& all) noexcept : all_(all) { all_.count_.fetch_add(1); }
    ~entry() { all_.count_.fetch_sub(1); }

   private:
    callbacks_in_progress& all_;
  };

  static callbacks_in_progress& here() {
    static per_process<callbacks_in_progress> all;
    return all.get();
  }

  /// Gives up after a second: a callback may be a coroutine that goes on for good.
  void await_none() const {
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    while (count_.load() != 0 && std::chrono::steady_clock::now() < limit) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }

 private:
  atomic<int> count_{0};
};

}  // namespace seawall::detail
