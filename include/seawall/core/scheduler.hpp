// Where async calls go on after they have had to wait. Implement this to keep them on your own event loop.
// Without one, they go on in the clock's timer thread, or in the thread that completes an attempt.
#pragma once

#include <memory>
#include <utility>

#include "seawall/core/time.hpp"
#include "seawall/detail/list.hpp"

namespace seawall {
namespace detail {

class async_driver;

class resumable : pinned {
 public:
  virtual void run(unsigned news) = 0;
  virtual void abandon() noexcept = 0;

 protected:
  ~resumable() = default;
};

}  // namespace detail

class scheduler : detail::pinned {
 public:
  /// The next step of an async call. Copyable. Running it late, early or more than once does no harm. It does
  /// not keep a call that has ended, whose pipeline may own this scheduler.
  class task {
   public:
    /// The call may end inside, and destroy its timer and any task held there.
    void operator()() const {
      if (const auto call = call_.lock()) call->run(news_);
    }

    /// In place of running it, when the loop shuts down: cancels the call, and never tells its caller.
    /// The call does not use the scheduler again.
    void abandon() const noexcept {
      if (const auto call = call_.lock()) call->abandon();
    }

   private:
    friend detail::async_driver;

    task(std::weak_ptr<detail::resumable> call, unsigned news) noexcept
        : call_(std::move(call)), news_(news) {}

    std::weak_ptr<detail::resumable> call_;
    unsigned news_;
  };

  /// Destroying it cancels the timer, if that has not fired.
  class timer : detail::pinned {
   public:
    virtual ~timer() = default;
  };

  virtual ~scheduler() = default;

  /// Runs `work` soon, and not inside this function. Called from any thread.
  virtual void post(task work) = 0;

  /// Runs `work` after `delay`, which is a day at most, and not inside this function. Timers are set and
  /// destroyed only inside a task, or inside the function that starts the call.
  [[nodiscard]] virtual std::unique_ptr<timer> set_timer(duration delay, task work) = 0;
};

}  // namespace seawall
