// A breaker's state in one word, so that every transition is one compare-and-swap.
//
// Each transition starts a new generation. Permits, probe slots and window contents carry the generation
// that they belong to, and mean nothing in any other. That is how closing empties a window without touching
// it.
#pragma once

#include <cstdint>

#include "seawall/core/event.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/bit_field.hpp"

namespace seawall::detail {

using generation_field = bit_field<38, 26>;

/// An operator forces a breaker. A health check holds it open: it then admits no probes of its own.
enum class breaker_mode : std::uint8_t { closed, open, half_open, forced_open, forced_closed, held_open };

struct state_word {
  using mode_field = bit_field<0, 3>;
  using successes_field = bit_field<3, 20>;    // of probes, in this generation
  using reopenings_field = bit_field<23, 15>;  // since the breaker was last closed

  std::uint64_t bits;

  [[nodiscard]] breaker_mode mode() const noexcept { return static_cast<breaker_mode>(mode_field::of(bits)); }
  [[nodiscard]] std::uint64_t successes() const noexcept { return successes_field::of(bits); }
  [[nodiscard]] std::uint64_t reopenings() const noexcept { return reopenings_field::of(bits); }
  [[nodiscard]] std::uint64_t generation() const noexcept { return generation_field::of(bits); }

  [[nodiscard]] circuit_state state() const noexcept {
    if (mode() == breaker_mode::half_open) return circuit_state::half_open;
    const bool closed = mode() == breaker_mode::closed || mode() == breaker_mode::forced_closed;
    return closed ? circuit_state::closed : circuit_state::open;
  }

  [[nodiscard]] bool is_forced() const noexcept {
    return mode() == breaker_mode::forced_open || mode() == breaker_mode::forced_closed;
  }

  [[nodiscard]] state_word next(breaker_mode to, std::uint64_t reopened = 0) const noexcept {
    const std::uint64_t saturated =
        reopened < reopenings_field::largest ? reopened : reopenings_field::largest;
    return {generation_field::holding(generation() + 1) | reopenings_field::holding(saturated) |
            mode_field::holding(static_cast<std::uint64_t>(to))};
  }

  [[nodiscard]] state_word with_success() const noexcept { return {bits + successes_field::holding(1)}; }
};

/// A generation, and the means to ask whether it is still the current one.
///
/// A word that is shared between generations is taken over like this: read it, check `is_current`, then
/// compare-and-swap. What was read cannot then belong to a later generation, so none of that is overwritten.
struct generation_ref {
  const atomic<std::uint64_t>* state;
  std::uint64_t number;

  [[nodiscard]] bool is_current() const noexcept { return generation_field::of(state->load()) == number; }
};

/// A time that is published before the compare-and-swap that gives it meaning, by every thread racing for
/// that swap. Each reads the clock, checks that the race is still on, and raises the time. What remains is
/// never earlier than the winner's reading, and never later than the swap.
class rising_time {
 public:
  [[nodiscard]] time_point get() const noexcept { return time_point(duration(nanoseconds_.load())); }

  void raise_to(time_point time) noexcept {
    const std::int64_t wanted = time.time_since_epoch().count();
    std::int64_t seen = nanoseconds_.load();
    while (seen < wanted && !nanoseconds_.compare_exchange_weak(seen, wanted)) {
    }
  }

 private:
  atomic<std::int64_t> nanoseconds_{0};
};

/// What one finished call adds to a window.
struct call_marks {
  bool failed = false;
  bool slow = false;

  [[nodiscard]] bool any() const noexcept { return failed || slow; }
};

struct window_counts {
  std::int64_t calls = 0;
  std::int64_t failures = 0;
  std::int64_t slow = 0;
};

}  // namespace seawall::detail
