// The last N calls, lock-free. Each call takes the next position from the tally; one that failed or was slow
// then marks its position in a ring of bits. Successes leave no mark, so most of them touch one word only.
//
// Marks land just after positions are taken, so a count can miss those of calls that are being recorded at
// that instant. Each such call counts again after marking. A count never includes a mark that isn't real.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "seawall/core/time.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/growing_array.hpp"
#include "seawall/detail/setting.hpp"
#include "seawall/policies/circuit_breaker/state_word.hpp"
#include "seawall/policies/circuit_breaker/tally.hpp"

namespace seawall::detail {

class count_window {
 public:
  /// A size of zero takes no memory, and must not be used.
  count_window(tally& head, std::uint64_t size) : head_(head), ring_(blocks_for(size)) {}

  void reserve(std::uint64_t size) { ring_.reserve(blocks_for(size)); }

  /// To a size that there is room for, between generations.
  void resize(std::uint64_t size) noexcept {
    size_.set(size);
    ring_mask_.set(blocks_for(size) - 1);
  }

  /// Returns whether this call could have tripped the rule. A success can only by being the `min_calls`th.
  SEAWALL_INLINE bool record(generation_ref generation, call_marks marks, std::int64_t min_calls) noexcept {
    const std::uint64_t size = size_.get();
    const auto head = head_.update(generation, unsettled_field::holding(size), [&](std::uint64_t value) {
      const std::uint64_t unsettled = unsettled_field::of(value);
      const std::uint64_t taken = taken_field::of(value) + 1;
      return unsettled_field::holding(marks.any() ? size : unsettled - (unsettled != 0 ? 1 : 0)) |
             taken_field::holding(taken == 2 * lap ? lap : taken);
    });
    if (!head) return false;
    const std::uint64_t taken = taken_field::of(*head);
    const std::uint64_t position = (taken - 1) % lap;
    if (marks.any() || position % block_calls == 0) write(generation.number, position, marks);
    return marks.any() || taken == static_cast<std::uint64_t>(min_calls);
  }

  /// `record` in one step, for most successes: in a full window, and not at the start of a block or the end
  /// of a lap. False if it did nothing.
  SEAWALL_INLINE bool record_plain_success(std::uint64_t generation) noexcept {
    constexpr std::uint64_t change = taken_field::holding(1) - unsettled_field::holding(1);
    return head_.try_add(generation, change, [&](std::uint64_t value) {
      const std::uint64_t taken = taken_field::of(value);
      return unsettled_field::of(value) != 0 && taken >= size_.get() && taken % block_calls != 0 &&
             taken != taken_field::largest;
    });
  }

  [[nodiscard]] window_counts counts(std::uint64_t generation) const noexcept {
    const std::uint64_t taken = taken_field::of(head_.value(generation).value_or(0));
    const std::uint64_t calls = smaller(taken, size_.get());
    window_counts found{.calls = static_cast<std::int64_t>(calls)};
    for (std::uint64_t from = taken - calls; from < taken;) {
      const std::uint64_t span = smaller(block_calls - from % block_calls, taken - from);
      const std::uint64_t word = block_at(from).load();
      if (tag_field::of(word) == tag(generation, from) && marks_field::of(word) != 0) {
        const std::uint64_t inside = ((std::uint64_t{1} << span) - 1) << (from % block_calls);
        found.failures += std::popcount(word & inside);
        found.slow += std::popcount((word >> block_calls) & inside);
      }
      from += span;
    }
    return found;
  }

 private:
  // The tally's value. `taken` counts calls, and falls back by one lap when it reaches two: below the
  // window's size it is the number of calls in the window. `unsettled` successes more will make it clean.
  using taken_field = bit_field<0, tally::settled_bits>;
  using unsettled_field = bit_field<tally::settled_bits, 17>;
  static constexpr std::uint64_t lap = std::uint64_t{1} << (tally::settled_bits - 1);

  // A block: a failure bit and a slow bit for each of 16 positions, and a tag that says which positions.
  static constexpr std::uint64_t block_calls = 16;
  using marks_field = bit_field<0, 32>;
  using tag_field = bit_field<32, 32>;

  struct block {
    atomic<std::uint64_t> word{0};
  };

  // Spare blocks, so that opening a block never erases one that the window still reaches.
  static std::size_t blocks_for(std::uint64_t size) noexcept {
    return size == 0 ? 0 : static_cast<std::size_t>(std::bit_ceil(size / block_calls + 3));
  }

  // Generation and block do not both fit. An odd multiplier keeps all generations of one block apart, and
  // puts the tags of nearby generations far from each other.
  static std::uint64_t tag(std::uint64_t generation, std::uint64_t position) noexcept {
    return (generation * 0x9e3779b1U + position % lap / block_calls) & tag_field::largest;
  }

  [[nodiscard]] atomic<std::uint64_t>& block_at(std::uint64_t position) const noexcept {
    return ring_[static_cast<std::size_t>(position / block_calls & ring_mask_.get())].word;
  }

  [[nodiscard]] bool still_in_window(std::uint64_t generation, std::uint64_t position) const noexcept {
    const auto head = head_.value(generation);
    return head && (taken_field::of(*head) - 1 - position) % lap < size_.get() + block_calls;
  }

  // Without marks, only erases what the block held before, which a later lap could take for its own.
  SEAWALL_NOINLINE void write(std::uint64_t generation, std::uint64_t position, call_marks marks) noexcept {
    const std::uint64_t ours = tag(generation, position);
    const std::uint64_t bits = ((marks.failed ? 1U : 0U) | (marks.slow ? 1U << block_calls : 0U))
                               << (position % block_calls);
    atomic<std::uint64_t>& cell = block_at(position);
    std::uint64_t word = cell.load();
    for (;;) {
      const bool current = tag_field::of(word) == ours;
      if (bits == 0 && (current || marks_field::of(word) == 0)) return;
      if (!current && !still_in_window(generation, position)) return;
      if (cell.compare_exchange_weak(word, (current ? word : tag_field::holding(ours)) | bits)) return;
    }
  }

  tally& head_;
  setting<std::uint64_t> size_;
  setting<std::uint64_t> ring_mask_;
  growing_array<block> ring_;
};

}  // namespace seawall::detail
