// The word that a closed breaker updates for each call, under the two rules that count calls.
//
// It has a "settled" form, which means that one more success would change nothing: a run of zero failures,
// or a full window with no failure in it. A healthy breaker is settled, so its calls only read memory.
#pragma once

#include <cstdint>
#include <optional>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"
#include "seawall/detail/platform.hpp"
#include "seawall/policies/circuit_breaker/state_word.hpp"

namespace seawall::detail {

class tally {
 public:
  using value_field = bit_field<0, 38>;

  /// A value is settled if it fits in this many bits.
  static constexpr unsigned settled_bits = 21;

  /// `state` is the state word of a closed breaker, whose other fields are zero.
  [[nodiscard]] SEAWALL_INLINE bool is_settled(state_word state) const noexcept {
    return (word_.load() ^ state.bits) >> settled_bits == 0;
  }

  /// Nothing if no call has been recorded in that generation, or it is over.
  [[nodiscard]] std::optional<std::uint64_t> value(std::uint64_t generation) const noexcept {
    const std::uint64_t word = word_.load();
    if (generation_field::of(word) != generation) return std::nullopt;
    return value_field::of(word);
  }

  /// Replaces the value, at first `initial`, with `step(value)`. Returns the new one, or nothing if too late.
  template <class Step>
  SEAWALL_INLINE std::optional<std::uint64_t> update(generation_ref generation, std::uint64_t initial,
                                                     Step step) noexcept {
    std::uint64_t word = word_.load();
    for (;;) {
      const bool ours = generation_field::of(word) == generation.number;
      if (!ours && !generation.is_current()) return std::nullopt;
      const std::uint64_t next = step(ours ? value_field::of(word) : initial);
      if (word_.compare_exchange_weak(word, generation_field::holding(generation.number) | next)) return next;
    }
  }

  /// One try at adding `change` to a value that `suits`. False if that did nothing.
  template <class Suits>
  SEAWALL_INLINE bool try_add(std::uint64_t generation, std::uint64_t change, Suits suits) noexcept {
    std::uint64_t word = word_.load();
    return generation_field::of(word) == generation && suits(value_field::of(word)) &&
           word_.compare_exchange_strong(word, word + change);
  }

 private:
  // Starts in the generation before the first, and unsettled, as it stays under a time window.
  alignas(cache_line) atomic<std::uint64_t> word_{generation_field::holding(generation_field::largest) |
                                                  std::uint64_t{1} << settled_bits};
};

/// Counts failures in a row. The tally holds zero, or `unsettled` plus the failures after the first.
struct failure_run {
  static constexpr std::uint64_t unsettled = std::uint64_t{1} << tally::settled_bits;

  /// Returns the length of the run after this call.
  static std::int64_t record(tally& word, generation_ref generation, bool failed) noexcept {
    return length(word.update(generation, 0, [&](std::uint64_t value) -> std::uint64_t {
      if (!failed) return 0;
      return value == 0 ? unsettled : value + 1;
    }));
  }

  static std::int64_t length(std::optional<std::uint64_t> value) noexcept {
    return value.value_or(0) == 0 ? 0 : static_cast<std::int64_t>(*value - unsettled + 1);
  }
};

}  // namespace seawall::detail
