// An Asio executor as the scheduler of one call.
#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "seawall/adapters/asio/library.hpp"
#include "seawall/core/scheduler.hpp"

namespace seawall::detail::inline SEAWALL_DETAIL_ASIO {

class executor_scheduler final : public scheduler {
 public:
  explicit executor_scheduler(net::any_io_executor executor) noexcept : executor_(std::move(executor)) {}

  [[nodiscard]] const net::any_io_executor& executor() const noexcept { return executor_; }

  /// The attempt has given its value, and its completion is on the way, so its deadline needs no timer.
  bool attempt_is_ending = false;

  void post(task work) override {
    const std::lock_guard lock(mutex_);
    if (executor_) net::post(executor_, std::move(work));
  }

  std::unique_ptr<timer> set_timer(duration delay, task work) override {
    if (attempt_is_ending) return nullptr;
    auto made = std::make_unique<steady_timer>(executor_, delay);
    made->timer.async_wait([work = std::move(work)](const auto& cancelled) {
      if (!cancelled) work();
    });
    return made;
  }

  /// For a call that has ended or is abandoned, and may be held for longer than the executor's context lives.
  /// Later posts are dropped. Waits for a thread that is posting just now.
  void release() noexcept {
    const std::lock_guard lock(mutex_);
    executor_ = nullptr;
  }

 private:
  struct steady_timer final : scheduler::timer {
    steady_timer(const net::any_io_executor& executor, duration delay) : timer(executor, delay) {}

    net::steady_timer timer;
  };

  net::any_io_executor executor_;
  std::mutex mutex_;
};

}  // namespace seawall::detail::inline SEAWALL_DETAIL_ASIO
