// Counting a window takes time in proportion to its size. This spares most failures that: a count that finds
// the rule k marks from being met lets the next k - 1 marked calls pass without one.
//
// That is sound for a count window only, where calls never decrease within a generation.
#pragma once

#include <cstdint>

#include "seawall/detail/atomic.hpp"
#include "seawall/policies/circuit_breaker/options.hpp"
#include "seawall/policies/circuit_breaker/state_word.hpp"

namespace seawall::detail {

class headroom {
 public:
  /// After a call has made its marks. Returns whether it need not count.
  [[nodiscard]] bool take(std::uint64_t generation) noexcept {
    const std::uint64_t number = marked_.fetch_add(1) + 1;
    const std::uint64_t limit = limit_.load();
    return generation_field::of(limit) == generation && number_field::of(limit - number) < max_window_calls;
  }

  /// To be read before counting: the marks of that many calls are then certain to be seen.
  [[nodiscard]] std::uint64_t marked() const noexcept { return marked_.load(); }

  /// Every limit stays true for its generation, so it does not matter which of two racing stores wins.
  void grant(std::uint64_t generation, std::uint64_t marked, std::int64_t calls) noexcept {
    if (calls <= 0) return;
    limit_.store(generation_field::holding(generation) |
                 number_field::holding(marked + static_cast<std::uint64_t>(calls)));
  }

 private:
  using number_field = bit_field<0, 38>;

  atomic<std::uint64_t> marked_{0};
  atomic<std::uint64_t> limit_{0};
};

}  // namespace seawall::detail
