// The branches of one hedged call, and the order in which they end.
//
// A branch may end, or post, on any thread. All else here is for the thread that drives the call.
//
// The branches of a blocking call have this as their scheduler, so that they go on in the caller's thread.
// It keeps no tasks and no timers: the caller sleeps until the first of their limits, and looks at them all.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>

#include "seawall/engine/async/async_driver.hpp"
#include "seawall/policies/hedge/hedge.hpp"

namespace seawall::detail {

class race final : public scheduler {
 public:
  struct runner {
    std::shared_ptr<async_driver> driver;  ///< null once its result has been collected
    int attempts_before = 0;
    bool is_first = false;

    [[nodiscard]] int attempts() const noexcept { return driver->machine().attempt() - attempts_before; }
  };

  void enter(const std::shared_ptr<async_driver>& branch) noexcept {
    runners_[entered_] = {branch, branch->machine().attempt(), entered_ == 0};
    ++entered_;
  }

  /// The branch must not touch its result afterwards.
  void ended(async_driver& branch) noexcept {
    std::unique_lock lock(mutex_);
    const bool wanted = !over_;
    if (wanted) ended_[ended_count_++] = &branch;
    waiter* const waiting = std::exchange(waiting_, nullptr);
    lock.unlock();
    if (!wanted) discard(branch);
    if (waiting != nullptr) waiting->granted();
  }

  void post(task /*work*/) override {
    std::unique_lock lock(mutex_);
    has_news_ = true;
    waiter* const waiting = std::exchange(waiting_, nullptr);
    lock.unlock();
    if (waiting != nullptr) waiting->granted();
  }

  [[nodiscard]] std::unique_ptr<timer> set_timer(duration /*delay*/, task /*work*/) override {
    return nullptr;
  }

  /// Comes just before every branch is looked at.
  void clear_news() noexcept {
    const std::lock_guard lock(mutex_);
    has_news_ = false;
  }

  [[nodiscard]] bool has_one_to_collect() noexcept {
    const std::lock_guard lock(mutex_);
    return collected_ != ended_count_;
  }

  /// The next branch that has ended. Without a driver if there is none.
  runner collect() noexcept {
    const std::lock_guard lock(mutex_);
    if (collected_ == ended_count_) return {};
    runner* found = runners_.data();
    while (found->driver.get() != ended_[collected_]) ++found;
    ++collected_;
    return std::move(*found);
  }

  /// Has `place` granted when a branch ends or posts. False, instead, if one has already.
  [[nodiscard]] bool await(waiter& place) noexcept {
    const std::lock_guard lock(mutex_);
    if (collected_ == ended_count_ && !has_news_) waiting_ = &place;
    return waiting_ != nullptr;
  }

  /// False if the grant is on its way.
  [[nodiscard]] bool stop_waiting() noexcept {
    const std::lock_guard lock(mutex_);
    return std::exchange(waiting_, nullptr) != nullptr;
  }

  /// Branches that have not been collected.
  [[nodiscard]] int running() const noexcept { return static_cast<int>(entered_ - collected_); }

  template <class Visit>
  void for_each_running(Visit visit) const {
    for (const runner& one : runners_) {
      if (one.driver) visit(one);
    }
  }

  /// Leaves the branches that are still running to themselves.
  void close() noexcept {
    {
      const std::lock_guard lock(mutex_);
      over_ = true;
    }
    for (runner late = collect(); late.driver; late = collect()) discard(*late.driver);
    runners_ = {};
  }

  /// A completion keeps its branch, and the result may well own one.
  static void discard(async_driver& branch) noexcept {
    branch.machine().drop_value();
    branch.machine().result.exception = nullptr;
  }

 private:
  std::array<runner, hedge_rule::most_attempts> runners_;
  std::size_t entered_ = 0;
  std::size_t collected_ = 0;

  std::mutex mutex_;  // guards the rest
  std::array<const async_driver*, hedge_rule::most_attempts> ended_{};
  std::size_t ended_count_ = 0;
  waiter* waiting_ = nullptr;
  bool has_news_ = false;
  bool over_ = false;
};

}  // namespace seawall::detail
