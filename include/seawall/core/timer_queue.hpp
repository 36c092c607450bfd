// The timers of one clock, earliest first. Whoever moves that clock's time fires them.
//
// Calls with the same timeout set their timers in order of due time. Those go to a list, where setting and
// cancelling take constant time however many calls are in flight. The rest go to a binary heap.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "seawall/core/scheduler.hpp"
#include "seawall/core/time.hpp"
#include "seawall/detail/list.hpp"
#include "seawall/detail/platform.hpp"

namespace seawall::detail {

class timer : pinned {
 public:
  /// Called with no lock held. It may destroy the timer.
  virtual void fire() noexcept = 0;

 protected:
  timer() = default;
  ~timer() = default;

 private:
  friend class timer_queue;
  static constexpr std::size_t unset = ~std::size_t{0};
  static constexpr std::size_t listed = unset - 1;

  time_point due_;
  std::uint64_t order_ = 0;    // timers due together fire in the order they were set
  std::size_t index_ = unset;  // in the heap
  timer* earlier_ = nullptr;   // in the list
  timer* later_ = nullptr;
  bool is_errand_ = false;
};

/// A timer that belongs to its queue, and that nobody cancels.
struct errand : timer, list_node {
  virtual ~errand() = default;
};

class timer_queue : pinned {
 public:
  ~timer_queue() {
    while (!errands_.empty()) delete &errands_.pop_front();
  }

  void set(timer& entry, time_point due) {
    const std::lock_guard lock(mutex_);
    insert(entry, due);
  }

  void post(std::unique_ptr<errand> entry, time_point due) {
    const std::lock_guard lock(mutex_);
    entry->is_errand_ = true;
    insert(*entry, due);
    errands_.push_back(*entry.release());
  }

  /// Returns whether that kept the timer from firing. Either way it is not running on another thread
  /// afterwards, so it can be destroyed.
  bool cancel(timer& entry) noexcept {
    std::unique_lock lock(mutex_);
    if (entry.index_ != timer::unset) {
      remove(entry);
      return true;
    }
    const auto elsewhere = [&](const firing& run) {
      return run.entry == &entry && run.thread != std::this_thread::get_id();
    };
    while (firing_.any_of(elsewhere)) {
      const uncancellable_thread meanwhile;
      fired_.wait(lock);
    }
    return false;
  }

  /// Errands are not counted.
  [[nodiscard]] std::size_t size() const noexcept {
    const std::lock_guard lock(mutex_);
    return heap_.size() + list_size_ - static_cast<std::size_t>(errands_.size());
  }

  /// Fires the earliest timer if it is due by `limit`, and returns whether there was one. Either way
  /// `reached(t)` is first told the time that has come: the timer's, or `limit`. No timer is set meanwhile.
  template <class Reached>
  bool fire_next(time_point limit, Reached reached) {
    std::unique_lock lock(mutex_);
    timer* const first = earliest();
    const bool due = first != nullptr && first->due_ <= limit;
    reached(due ? first->due_ : limit);
    if (!due) return false;

    const uncancellable_thread meanwhile;
    firing run;
    run.entry = first;
    remove(*run.entry);
    const std::unique_ptr<errand> owned(run.entry->is_errand_ ? static_cast<errand*>(run.entry) : nullptr);
    if (owned) errands_.erase(*owned);
    firing_.push_back(run);
    lock.unlock();
    run.entry->fire();
    lock.lock();
    firing_.erase(run);
    fired_.notify_all();
    return true;
  }

  /// For a timer thread: sleeps until a timer may be due by `steady_clock`. False once `close` is called.
  bool await_due() {
    std::unique_lock lock(mutex_);
    if (closed_) return false;
    if (const timer* first = earliest()) {
      watched_until_ = first->due_;
    } else if (watched_until_ <= std::chrono::steady_clock::now()) {
      watched_until_ = never;
    }
    const time_point limit = watched_until_;
    if (limit == never) {
      sooner_.wait(lock);
    } else {
      sooner_.wait_until(lock, limit);
    }
    return !closed_;
  }

  void close() noexcept {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    sooner_.notify_all();
  }

 private:
  struct firing : list_node {
    timer* entry = nullptr;
    std::thread::id thread = std::this_thread::get_id();
  };

  static bool before(const timer& a, const timer& b) noexcept {
    return a.due_ != b.due_ ? a.due_ < b.due_ : a.order_ < b.order_;
  }

  [[nodiscard]] timer* earliest() const noexcept {
    if (heap_.empty()) return list_first_;
    return list_first_ != nullptr && before(*list_first_, *heap_.front()) ? list_first_ : heap_.front();
  }

  void insert(timer& entry, time_point due) {
    entry.due_ = due;
    entry.order_ = ++last_order_;
    if (list_last_ == nullptr || list_last_->due_ <= due) {
      append(entry);
    } else {
      heap_.push_back(&entry);
      settle(entry, heap_.size() - 1);
    }
    // Most timers are cancelled long before they are due. The timer thread keeps its wake-up all the same,
    // so that setting the next, later one costs no system call.
    if (due < watched_until_) {
      watched_until_ = due;
      sooner_.notify_one();
    }
  }

  void append(timer& entry) noexcept {
    entry.index_ = timer::listed;
    entry.earlier_ = list_last_;
    entry.later_ = nullptr;
    (list_last_ == nullptr ? list_first_ : list_last_->later_) = &entry;
    list_last_ = &entry;
    ++list_size_;
  }

  void place(timer& entry, std::size_t index) noexcept {
    heap_[index] = &entry;
    entry.index_ = index;
  }

  // Puts `entry` where it belongs in the binary heap, starting from the hole at `index`.
  void settle(timer& entry, std::size_t index) noexcept {
    for (; index > 0 && before(entry, *heap_[(index - 1) / 2]); index = (index - 1) / 2) {
      place(*heap_[(index - 1) / 2], index);
    }
    for (std::size_t child = 2 * index + 1; child < heap_.size(); child = 2 * index + 1) {
      if (child + 1 < heap_.size() && before(*heap_[child + 1], *heap_[child])) ++child;
      if (!before(*heap_[child], entry)) break;
      place(*heap_[child], index);
      index = child;
    }
    place(entry, index);
  }

  void remove(timer& entry) noexcept {
    if (entry.index_ == timer::listed) {
      (entry.earlier_ == nullptr ? list_first_ : entry.earlier_->later_) = entry.later_;
      (entry.later_ == nullptr ? list_last_ : entry.later_->earlier_) = entry.earlier_;
      --list_size_;
    } else {
      timer& last = *heap_.back();
      heap_.pop_back();
      if (&last != &entry) settle(last, entry.index_);
    }
    entry.index_ = timer::unset;
  }

  mutable std::mutex mutex_;
  std::condition_variable sooner_;
  std::condition_variable fired_;
  timer* list_first_ = nullptr;
  timer* list_last_ = nullptr;
  std::size_t list_size_ = 0;
  std::vector<timer*> heap_;
  intrusive_list<firing> firing_;
  intrusive_list<errand> errands_;
  std::uint64_t last_order_ = 0;
  time_point watched_until_ = never;
  bool closed_ = false;
};

/// A task on a clock's own timers.
class queued_task final : public scheduler::timer, detail::timer {
 public:
  queued_task(timer_queue& queue, time_point due, scheduler::task work)
      : queue_(queue), work_(std::move(work)) {
    queue.set(*this, due);
  }

  queued_task(const queued_task&) = delete;
  queued_task& operator=(const queued_task&) = delete;

  ~queued_task() override { queue_.cancel(*this); }

 private:
  void fire() noexcept override { work_(); }

  timer_queue& queue_;
  scheduler::task work_;
};

inline void post_task(timer_queue& queue, time_point now, scheduler::task work) {
  struct posted final : errand {
    explicit posted(scheduler::task given) noexcept : next_step(std::move(given)) {}
    void fire() noexcept override { next_step(); }

    scheduler::task next_step;
  };
  queue.post(std::make_unique<posted>(std::move(work)), now);
}

}  // namespace seawall::detail
