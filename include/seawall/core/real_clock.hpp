// The default clock: `std::chrono::steady_clock`, and one timer thread that starts when first needed.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <thread>

#include "seawall/core/clock.hpp"
#include "seawall/core/parker.hpp"
#include "seawall/core/timer_queue.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/detail/platform.hpp"

namespace seawall {
namespace detail {

class timer_thread : pinned {
 public:
  timer_thread() : thread_([this] { run(); }) {}

  ~timer_thread() {
    queue_.close();
    thread_.join();
  }

  timer_queue& queue() noexcept { return queue_; }

  /// False in a forked child, which has this object but not its thread.
  [[nodiscard]] bool is_ours() const noexcept { return process_ == process_id(); }

  [[nodiscard]] bool is_this_thread() const noexcept {
    return thread_.get_id() == std::this_thread::get_id();
  }

 private:
  void run() {
    while (queue_.await_due()) {
      while (queue_.fire_next(std::chrono::steady_clock::now(), [](time_point) {})) {
      }
    }
  }

  std::uint64_t process_ = process_id();
  timer_queue queue_;
  std::thread thread_;
};

class steady_clock_source final : public clock {
 public:
  steady_clock_source() noexcept : clock(true) {}
  steady_clock_source(const steady_clock_source&) = delete;
  steady_clock_source& operator=(const steady_clock_source&) = delete;

  ~steady_clock_source() override {
    timer_thread* running = thread_.load();
    // At exit, the last async call may end on the timer thread, which cannot join itself.
    if (running != nullptr && running->is_ours() && !running->is_this_thread()) delete running;
  }

  [[nodiscard]] time_point now() const noexcept override { return std::chrono::steady_clock::now(); }

 private:
  void wait(parker& sleeper, time_point limit, waiting_for /*reason*/) override { sleeper.park(limit); }

  // No mutex here: a fork could leave it locked. For the same reason a child abandons its parent's object.
  timer_queue& timers() override {
    timer_thread* running = thread_.load();
    if (running != nullptr && running->is_ours()) return running->queue();
    auto* const started = new timer_thread();
    if (thread_.compare_exchange_strong(running, started)) return started->queue();
    delete started;
    return running->queue();
  }

  atomic<timer_thread*> thread_{nullptr};
};

}  // namespace detail

/// The clock of every pipeline and policy that is given no other.
[[nodiscard]] inline std::shared_ptr<clock> real_clock() {
  static const std::shared_ptr<clock> instance =
      detail::share<detail::steady_clock_source>().as_shared_ptr<detail::steady_clock_source>();
  return instance;
}

}  // namespace seawall
