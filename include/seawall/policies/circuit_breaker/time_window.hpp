// The calls of the last ten time buckets, lock-free. Threads count calls in rows of their own, so that a
// healthy breaker moves no cache line between cores. Failures and slow calls have one shared row each.
//
// A cursor maps the current bucket to a turn. The turn advances by one for each bucket, but by ten at most,
// however long the gap, and by ten for a new generation. A cell is tagged with its turn, and counts only
// while that is one of the latest ten.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "seawall/core/clock.hpp"
#include "seawall/core/time.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/detail/platform.hpp"
#include "seawall/detail/setting.hpp"
#include "seawall/policies/circuit_breaker/state_word.hpp"

namespace seawall::detail {

class time_window {
 public:
  time_window(const clock_services& time, duration span, unsigned cores)
      : time_(time),
        origin_(time.now()),
        shard_mask_(std::bit_ceil(smaller(larger(cores, 2U), 64U)) - 1),
        rows_(first_shard + shard_mask_ + 1) {
    resize(span);
  }

  /// Between generations.
  void resize(duration span) noexcept { width_.set(static_cast<std::uint64_t>(span.count()) / buckets); }

  /// Returns whether this call could have tripped the rule. A success can by being the `min_calls`th, or
  /// by being the first to find that a bucket of successes has expired. Either way its own cell is still low.
  SEAWALL_INLINE bool record(generation_ref generation, call_marks marks, std::int64_t min_calls) noexcept {
    const std::uint64_t width = width_.get();
    const std::uint64_t elapsed = since_origin(width);
    std::uint64_t cursor = cursor_.load();
    if (!belongs_to(cursor, generation.number) || elapsed - bucket_field::of(cursor) * width >= width)
        [[unlikely]] {
      if (!advance(cursor, generation, elapsed / width)) return false;
    }
    // The call first and its marks after, and `counts` reads them the other way round: no rate reads too
    // high.
    const std::uint64_t turn = turn_field::of(cursor);
    const std::uint64_t own_count = add(rows_[first_shard + (thread_number() & shard_mask_)], turn);
    if (marks.failed) add(rows_[failure_row], turn);
    if (marks.slow) add(rows_[slow_row], turn);
    return marks.any() || own_count <= static_cast<std::uint64_t>(min_calls);
  }

  /// Hears of each new generation. The cursor keeps only a generation's low bits, so it must not fall so far
  /// behind that they come round again. It is given to the generation before, which is over: this one's
  /// window may be about to change its size.
  void keep_up(generation_ref generation) noexcept {
    if (generation.number % (owner_field::largest / 2 + 1) != 0) return;
    std::uint64_t cursor = cursor_.load();
    if (belongs_to(cursor, generation.number) || !generation.is_current()) return;
    const std::uint64_t unowned = cursor & ~owner_field::holding(owner_field::largest);
    cursor_.compare_exchange_strong(cursor, unowned | owner_field::holding(generation.number - 1));
  }

  /// With `marked_only`, calls are left at zero unless some failed or were slow: that spares other cores'
  /// rows.
  [[nodiscard]] window_counts counts(std::uint64_t generation, bool marked_only) const noexcept {
    const std::uint64_t width = width_.get();
    const std::uint64_t bucket = since_origin(width) / width;
    for (;;) {
      const std::uint64_t cursor = cursor_.load();
      if (!belongs_to(cursor, generation)) return {};
      const window_counts found =
          sum_rows(turn_field::of(cursor), buckets - steps_to(cursor, bucket), marked_only);
      // Once the cursor moves, calls may be erased after their marks were read.
      if (cursor_.load() == cursor) return found;
    }
  }

 private:
  static constexpr std::uint64_t buckets = 10;
  static constexpr std::size_t failure_row = 0;
  static constexpr std::size_t slow_row = 1;
  static constexpr std::size_t first_shard = 2;

  // The cursor. 40 bits of buckets last 34 years with the shortest window, and wrap harmlessly after that.
  using bucket_field = bit_field<0, 40>;
  using owner_field = bit_field<40, 14>;  // the generation's low bits
  using turn_field = bit_field<54, 10>;   // a cell has its turn in the same place
  using count_field = bit_field<0, 54>;

  struct cell {
    atomic<std::uint64_t> word{0};
  };

  struct alignas(cache_line) row {
    std::array<cell, 16> cells;

    atomic<std::uint64_t>& at(std::uint64_t turn) noexcept { return cells[turn % cells.size()].word; }
  };

  static bool belongs_to(std::uint64_t cursor, std::uint64_t generation) noexcept {
    return owner_field::of(cursor) == (generation & owner_field::largest);
  }

  /// How many turns ago `turn` was.
  static std::uint64_t age(std::uint64_t turn, std::uint64_t cursor) noexcept {
    return (turn_field::of(cursor) - turn) & turn_field::largest;
  }

  /// Zero if `bucket` is behind the cursor, as a thread that read the clock a moment ago may be.
  static std::uint64_t steps_to(std::uint64_t cursor, std::uint64_t bucket) noexcept {
    const std::uint64_t ahead = (bucket - bucket_field::of(cursor)) & bucket_field::largest;
    const std::uint64_t behind = bucket_field::largest - ahead;
    return behind < (std::uint64_t{1} << 24U) ? 0 : smaller(ahead, buckets);
  }

  static std::int64_t sum(row& counters, std::uint64_t latest, std::uint64_t turns) noexcept {
    std::uint64_t total = 0;
    for (std::uint64_t back = 0; back < turns; ++back) {
      const std::uint64_t turn = (latest - back) & turn_field::largest;
      const std::uint64_t word = counters.at(turn).load();
      if (turn_field::of(word) == turn) total += count_field::of(word);
    }
    return static_cast<std::int64_t>(total);
  }

  [[nodiscard]] SEAWALL_INLINE std::uint64_t since_origin(std::uint64_t width) const noexcept {
    const bool exact = width < 100'000'000;  // short buckets need the exact time
    return static_cast<std::uint64_t>(until(origin_, exact ? time_.now() : time_.roughly_now()).count());
  }

  [[nodiscard]] window_counts sum_rows(std::uint64_t latest, std::uint64_t turns,
                                       bool marked_only) const noexcept {
    window_counts found;
    found.failures = sum(rows_[failure_row], latest, turns);
    found.slow = sum(rows_[slow_row], latest, turns);
    if (marked_only && found.failures == 0 && found.slow == 0) return found;
    for (std::size_t shard = 0; shard <= shard_mask_; ++shard) {
      found.calls += sum(rows_[first_shard + shard], latest, turns);
    }
    return found;
  }

  /// Returns the cell's new count, or zero if the turn has left the window.
  SEAWALL_INLINE std::uint64_t add(row& counters, std::uint64_t turn) noexcept {
    atomic<std::uint64_t>& counter = counters.at(turn);
    std::uint64_t word = counter.load();
    for (;;) {
      const bool ours = turn_field::of(word) == turn;
      if (!ours && age(turn, cursor_.load()) >= buckets) return 0;
      const std::uint64_t next = (ours ? word : turn_field::holding(turn)) + 1;
      if (counter.compare_exchange_weak(word, next)) return count_field::of(next);
      renumber_thread();  // two that share a row part ways
    }
  }

  /// Brings `cursor` up to date. False if the generation is over.
  SEAWALL_COLD bool advance(std::uint64_t& cursor, generation_ref generation, std::uint64_t bucket) noexcept {
    for (;;) {
      const bool ours = belongs_to(cursor, generation.number);
      const std::uint64_t steps = ours ? steps_to(cursor, bucket) : buckets;
      if (steps == 0) return true;
      if (!generation.is_current()) return false;
      const std::uint64_t next = turn_field::holding(turn_field::of(cursor) + steps) |
                                 owner_field::holding(generation.number) | bucket_field::holding(bucket);
      if (cursor_.compare_exchange_weak(cursor, next)) {
        cursor = next;
        erase_expired();
        return true;
      }
    }
  }

  // Turns wrap, so a cell left alone for long would come back to life.
  void erase_expired() noexcept {
    for (std::size_t index = 0; index <= first_shard + shard_mask_; ++index) {
      for (cell& counter : rows_[index].cells) {
        std::uint64_t word = counter.word.load();
        if (count_field::of(word) == 0 || age(turn_field::of(word), cursor_.load()) < buckets) continue;
        counter.word.compare_exchange_strong(word, 0);
      }
    }
  }

  const clock_services& time_;
  time_point origin_;
  setting<std::uint64_t> width_;
  std::size_t shard_mask_;
  heap_array<row> rows_;
  atomic<std::uint64_t> cursor_{0};
};

}  // namespace seawall::detail
