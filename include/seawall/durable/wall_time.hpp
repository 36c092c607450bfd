// Arithmetic on stored times, which saturates. They are kept as nanoseconds since 1970.
#pragma once

#include "seawall/core/clock.hpp"
#include "seawall/core/time.hpp"

namespace seawall::detail {

/// `wait` is not negative.
constexpr wall_time after(wall_time from, duration wait) noexcept {
  return from > wall_time::max() - wait ? wall_time::max() : from + wait;
}

/// `span` is not negative.
constexpr wall_time before(wall_time from, duration span) noexcept {
  return from < wall_time::min() + span ? wall_time::min() : from - span;
}

/// Zero if `to` has passed. `from` is a clock reading, so not negative.
constexpr duration until(wall_time from, wall_time to) noexcept {
  return to > from ? to - from : duration::zero();
}

}  // namespace seawall::detail
