// An Asio executor as the scheduler of one call.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "seawall/adapters/asio/library.hpp"
#include "seawall/core/scheduler.hpp"

namespace seawall::detail::inline SEAWALL_DETAIL_ASIO {

/// A handler that knows when it is destroyed without being run, as all are when their `io_context` is.
/// `Action` has `operator()` and `abandon`.
template <class Action>
class accounted_handler {
 public:
  explicit accounted_handler(Action action) noexcept : action_(std::move(action)) {}
  accounted_handler(accounted_handler&& other) noexcept
      : action_(std::exchange(other.action_, std::nullopt)) {}
  accounted_handler(const accounted_handler&) = delete;
  accounted_handler& operator=(const accounted_handler&) = delete;

  ~accounted_handler() {
    if (action_) action_->abandon();
  }

  template <class... Args>
  void operator()(Args&&... args) {
    (*std::exchange(action_, std::nullopt))(std::forward<Args>(args)...);
  }

 private:
  std::optional<Action> action_;
};

class executor_scheduler final : public scheduler {
 public:
  explicit executor_scheduler(net::any_io_executor executor) noexcept : executor_(std::move(executor)) {}

  [[nodiscard]] const net::any_io_executor& executor() const noexcept { return executor_; }

  void post(task work) override {
    {
      const std::lock_guard lock(mutex_);
      if (!closed_) return net::post(executor_, accounted_handler(std::move(work)));
    }
    work.abandon();
  }

  std::unique_ptr<timer> set_timer(duration delay, task work) override {
    auto made = std::make_unique<steady_timer>(executor_, delay);
    made->timer.async_wait(accounted_handler(unless_cancelled{std::move(work)}));
    return made;
  }

  /// The executor's context is being destroyed. Waits for a thread that is posting to it just now.
  void close() noexcept {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }

  /// The call has ended, but may be held for longer than the executor's context lives.
  void release() noexcept {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    executor_ = nullptr;
  }

 private:
  struct steady_timer final : scheduler::timer {
    steady_timer(const net::any_io_executor& executor, duration delay) : timer(executor, delay) {}

    net::steady_timer timer;
  };

  struct unless_cancelled {
    task work;

    template <class ErrorCode>
    void operator()(const ErrorCode& cancelled) const {
      if (!cancelled) work();
    }

    void abandon() const noexcept { work.abandon(); }
  };

  net::any_io_executor executor_;
  std::recursive_mutex mutex_;  // a post that fails abandons its call, which closes this
  bool closed_ = false;
};

}  // namespace seawall::detail::inline SEAWALL_DETAIL_ASIO
