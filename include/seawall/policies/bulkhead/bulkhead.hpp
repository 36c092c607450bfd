// Semaphore bulkhead: limits how many calls are inside at once, so that one slow dependency cannot take
// every thread. The operation runs on the caller's thread. Without a queue, no path takes a lock.
#pragma once

#include <cstddef>
#include <mutex>

#include "seawall/core/policy.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/setting.hpp"
#include "seawall/policies/bulkhead/blocked_holders.hpp"
#include "seawall/policies/bulkhead/layer.hpp"
#include "seawall/policies/bulkhead/permit_counter.hpp"

namespace seawall {

struct bulkhead_options {
  int max_concurrent = 32;

  /// How many calls may wait for a permit, first in, first out.
  int max_queued = 0;

  /// How long each may wait. Its deadline and cancellation end the wait too.
  any_duration max_wait = duration::max();
};

struct bulkhead_snapshot {
  int in_use = 0;  ///< above `max_concurrent` for a while, after that has been lowered
  int queued = 0;
  int max_concurrent = 0;
  int max_queued = 0;
};

namespace detail {

class bulkhead_rule {
 public:
  using options_type = bulkhead_options;

  template <class R, class Find>
  using layer_type = queueing_layer<bulkhead_rule, Find>;

  static constexpr bool has_short_note = true;

  struct permit {};

  explicit bulkhead_rule(const bulkhead_options& options)
      : permits_(options.max_concurrent), max_queued_(options.max_queued), max_wait_(longest_wait(options)) {
    check(options);
  }

  static void check(const bulkhead_options& options) {
    check_at_least("bulkhead.max_concurrent", options.max_concurrent, 1);
    check_at_least("bulkhead.max_queued", options.max_queued, 0);
    check_not_negative("bulkhead.max_wait", options.max_wait);
  }

  void reconfigure(const bulkhead_options& options) {
    check(options);
    {
      const std::lock_guard lock(mutex_);
      permits_.set_limit(options.max_concurrent);
      max_queued_ = options.max_queued;
      max_wait_.set(longest_wait(options));
    }
    serve_queue();
  }

  admission<permit> acquire(const context& /*ctx*/) noexcept {
    if (try_enter()) return permit{};
    return rejection{errc::bulkhead_full};
  }

  void complete(permit /*held*/, verdict /*result*/, const context& /*ctx*/) noexcept { release(); }

  SEAWALL_INLINE bool quick_enter(const quick_call& /*call*/, quick_note& /*note*/) noexcept {
    return try_enter();
  }

  SEAWALL_INLINE bool quick_leave(const quick_call& /*call*/, quick_note /*note*/) noexcept {
    release();
    return true;
  }

  static permit permit_for(quick_note /*note*/) noexcept { return {}; }

  /// Zero if calls do not wait.
  [[nodiscard]] duration max_wait() const noexcept { return max_wait_.get(); }

  queueing enqueue(waiter& place) noexcept {
    intrusive_list<waiter> served;
    queueing result = queueing::queued;
    {
      const std::lock_guard lock(mutex_);
      permits_.flag_queue();
      hand_out(served);
      if (queue_.empty() && permits_.take_for_queue()) {
        result = queueing::admitted;
      } else if (queue_.size() >= max_queued_) {
        result = queueing::full;
      } else {
        place.queued = true;
        queue_.push_back(place);
      }
      unflag_if_empty();
    }
    wake(served);
    return result;
  }

  bool withdraw(waiter& place) noexcept {
    const std::lock_guard lock(mutex_);
    if (!place.queued) return false;
    place.queued = false;
    queue_.erase(place);
    unflag_if_empty();
    return true;
  }

  /// A nested call is about to wait with no limit, and `each_holder(visit)` names its ancestors that hold a
  /// permit. False if no permit could then come free. Unless this throws, `unblock` must follow.
  template <class EachHolder>
  bool block(EachHolder each_holder) {
    std::size_t count = 0;
    each_holder([&](const void* /*holder*/) { ++count; });
    if (count == 0) return true;
    const std::lock_guard lock(mutex_);
    blocked_.make_room(count);
    each_holder([&](const void* holder) { blocked_.add(holder); });
    return blocked_.size() < permits_.limit();
  }

  template <class EachHolder>
  void unblock(EachHolder each_holder) noexcept {
    each_holder([&](const void* holder) {
      const std::lock_guard lock(mutex_);
      blocked_.remove(holder);
    });
  }

  [[nodiscard]] bulkhead_snapshot snapshot() const noexcept {
    const std::lock_guard lock(mutex_);
    return {permits_.in_use(), queue_.size(), permits_.limit(), max_queued_};
  }

  [[nodiscard]] bool holds_back() const noexcept {
    const std::lock_guard lock(mutex_);
    return permits_.in_use() >= permits_.limit();
  }

 private:
  static duration longest_wait(const bulkhead_options& options) noexcept {
    if (options.max_queued == 0) return duration::zero();
    return options.max_wait;
  }

  SEAWALL_INLINE bool try_enter() noexcept {
    const permit_counter::entry entry = permits_.enter();
    if (entry == permit_counter::entry::behind_queue) [[unlikely]] {
      serve_queue();
    }
    return entry == permit_counter::entry::admitted;
  }

  SEAWALL_INLINE void release() noexcept {
    if (permits_.release()) [[unlikely]] {
      serve_queue();
    }
  }

  SEAWALL_NOINLINE void serve_queue() noexcept {
    intrusive_list<waiter> served;
    {
      const std::lock_guard lock(mutex_);
      hand_out(served);
      unflag_if_empty();
    }
    wake(served);
  }

  void hand_out(intrusive_list<waiter>& served) noexcept {
    while (!queue_.empty() && permits_.take_for_queue()) {
      waiter& first = queue_.pop_front();
      first.queued = false;
      served.push_back(first);
    }
  }

  void unflag_if_empty() noexcept {
    if (queue_.empty()) permits_.unflag_queue();
  }

  static void wake(intrusive_list<waiter>& served) noexcept {
    while (!served.empty()) served.pop_front().granted();
  }

  permit_counter permits_;
  int max_queued_;
  setting<duration> max_wait_;
  mutable std::mutex mutex_;
  intrusive_list<waiter> queue_;
  blocked_holders blocked_;
};

}  // namespace detail

/// Copies share the permits and the queue. Thread-safe.
class bulkhead : public detail::policy_handle<detail::bulkhead_rule> {
 public:
  explicit bulkhead(const bulkhead_options& options = {})
      : policy_handle(detail::share<detail::bulkhead_rule>(options)) {}

  /// Calls that are inside or queued stay so. A lower limit admits nobody until enough of them have left; a
  /// higher one serves the queue at once. Bad options throw, and change nothing.
  void reconfigure(const bulkhead_options& options) const { rule().reconfigure(options); }

  [[nodiscard]] bulkhead_snapshot snapshot() const noexcept { return rule().snapshot(); }
};

}  // namespace seawall
