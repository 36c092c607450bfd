// Durations as small whole numbers: 32 steps to each doubling, so a step is at most 3.2% wide.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "seawall/core/time.hpp"

namespace seawall::detail {

struct log_scale {
  static constexpr std::size_t per_doubling = 32;
  static constexpr std::size_t steps = 40 * per_doubling;

  /// Almost five hours. What is longer is in the last step too.
  static constexpr duration longest{(std::int64_t{1} << 44U) - 1};

  static constexpr std::size_t step_of(duration length) noexcept {
    const auto value = static_cast<std::uint64_t>(smaller(larger(length, duration::zero()), longest).count());
    const auto shift = static_cast<std::size_t>(std::bit_width(value / (2 * per_doubling)));
    return shift * per_doubling + static_cast<std::size_t>(value >> shift);
  }

  static constexpr duration upper_edge(std::size_t step) noexcept {
    const std::size_t shift = larger<std::size_t>(step / per_doubling, 1) - 1;
    return duration((static_cast<std::int64_t>(step - shift * per_doubling + 1) << shift) - 1);
  }
};

}  // namespace seawall::detail
