// How often something has happened lately: ten slices of time, each one word that holds the slice's number
// and its count. So a slice is reused and counted in one step, and old counts need no sweeping.
#pragma once

#include <array>
#include <cstdint>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"

namespace seawall::detail {

class recent_counts {
 public:
  static constexpr std::uint32_t slices = 10;

  /// A full count stays as it is. So does a slice that has been reused since `slice` was read off the clock.
  SEAWALL_INLINE void add(std::uint32_t slice) noexcept {
    atomic<std::uint64_t>& place = words_[slice % slices];
    for (std::uint64_t word = place.load();;) {
      const bool same = slice_in(word) == slice;
      if (same ? count_in(word) == ~std::uint32_t{0} : slice_in(word) == slice + slices) return;
      if (place.compare_exchange_weak(word, (same ? word : std::uint64_t{slice} << 32U) + 1)) return;
    }
  }

  /// In `slice` and the nine before it.
  [[nodiscard]] std::int64_t total(std::uint32_t slice) const noexcept {
    std::int64_t sum = 0;
    for (const atomic<std::uint64_t>& place : words_) {
      const std::uint64_t word = place.load();
      if (slice - slice_in(word) < slices) sum += count_in(word);
    }
    return sum;
  }

 private:
  static std::uint32_t slice_in(std::uint64_t word) noexcept {
    return static_cast<std::uint32_t>(word >> 32U);
  }
  static std::uint32_t count_in(std::uint64_t word) noexcept { return static_cast<std::uint32_t>(word); }

  std::array<atomic<std::uint64_t>, slices> words_{};
};

}  // namespace seawall::detail
