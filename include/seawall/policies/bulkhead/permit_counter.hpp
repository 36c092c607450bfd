// The lock-free heart of the semaphore bulkhead: one word, holding a count and a flag that calls are queued.
//
// A newcomer adds one first and looks afterwards, which is cheaper than compare-and-swap. The count is thus
// holders plus newcomers still deciding. Whoever sees it within the limit, their own unit included, may keep
// that unit; so holders never exceed the limit, and a freed permit goes to the last newcomer left deciding.
#pragma once

#include <cstdint>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"

namespace seawall::detail {

class permit_counter {
 public:
  enum class entry {
    admitted,
    full,
    behind_queue,  ///< and the caller must now offer free permits to the queue, as after `release`
  };

  explicit permit_counter(int limit) noexcept : limit_(static_cast<std::uint64_t>(limit)) {}

  SEAWALL_INLINE entry enter() noexcept {
    const std::uint64_t limit = limit_;  // read before the addition, which would hold the read up
    const std::uint64_t before = word_.fetch_add(1);
    if (before < limit) [[likely]] {  // false whenever the flag is set
      return entry::admitted;
    }
    return back_out(before + 1);
  }

  /// Returns whether calls are queued, in which case the caller must offer them the permit.
  [[nodiscard]] SEAWALL_INLINE bool release() noexcept { return (word_.fetch_sub(1) & queue_flag) != 0; }

  // These three are called under the queue's lock. After `flag_queue`, every release reports the queue; a
  // release before it is seen by the `take_for_queue` that must follow. So no wake-up is lost.
  void flag_queue() noexcept { word_.fetch_or(queue_flag); }
  void unflag_queue() noexcept { word_.fetch_and(~queue_flag); }

  [[nodiscard]] bool take_for_queue() noexcept {
    std::uint64_t word = word_.load();
    while ((word & ~queue_flag) < limit_) {
      if (word_.compare_exchange_weak(word, word + 1)) return true;
    }
    return false;
  }

  [[nodiscard]] int in_use() const noexcept {
    const std::uint64_t count = word_.load() & ~queue_flag;
    return static_cast<int>(count < limit_ ? count : limit_);
  }

 private:
  static constexpr std::uint64_t queue_flag = std::uint64_t{1} << 63U;

  SEAWALL_NOINLINE entry back_out(std::uint64_t word) noexcept {
    do {
      if (word <= limit_) return entry::admitted;
    } while (!word_.compare_exchange_weak(word, word - 1));
    return (word & queue_flag) != 0 ? entry::behind_queue : entry::full;
  }

  // On separate lines: reading the limit must not fetch, shared, the line that is about to be written.
  alignas(64) const std::uint64_t limit_;
  alignas(64) atomic<std::uint64_t> word_{0};
};

}  // namespace seawall::detail
