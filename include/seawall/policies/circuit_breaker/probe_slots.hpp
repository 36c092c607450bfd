// The probes of a half-open breaker: one slot for each that may be in flight. A slot is taken while it is
// tagged with the current generation, so a transition frees them all at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "seawall/core/time.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/growing_array.hpp"
#include "seawall/detail/setting.hpp"
#include "seawall/policies/circuit_breaker/state_word.hpp"

namespace seawall::detail {

class probe_slots {
 public:
  struct survey {
    int in_flight = 0;
    time_point oldest = never;  ///< when the longest-running probe started
  };

  explicit probe_slots(int count) : count_(static_cast<std::size_t>(count)), slots_(count_.get()) {}

  void reserve(int count) { slots_.reserve(static_cast<std::size_t>(count)); }

  /// To a count that there is room for. Probes in flight keep their slots.
  void resize(int count) noexcept { count_.set(static_cast<std::size_t>(count)); }

  /// Returns the slot taken. Nothing if all are taken, or the generation is over.
  [[nodiscard]] std::optional<std::size_t> take(generation_ref generation, time_point now) noexcept {
    const std::size_t count = count_.get();
    // After the count has been lowered, the surplus probes must end first.
    if (look_from(count, generation.number).in_flight != 0) return std::nullopt;
    for (std::size_t index = 0; index < count; ++index) {
      slot& candidate = slots_[index];
      std::uint64_t owner = candidate.owner.load();
      while (owner != tag(generation.number)) {
        if (!generation.is_current()) return std::nullopt;
        candidate.started.raise_to(now);
        if (!candidate.owner.compare_exchange_weak(owner, tag(generation.number))) continue;
        // Between the check and the swap, another probe may have come, ended the generation, and gone.
        if (generation.is_current()) return index;
        give_back(index, generation.number);
        return std::nullopt;
      }
    }
    return std::nullopt;
  }

  void give_back(std::size_t index, std::uint64_t generation) noexcept {
    std::uint64_t ours = tag(generation);
    slots_[index].owner.compare_exchange_strong(ours, 0);
  }

  [[nodiscard]] survey look(std::uint64_t generation) const noexcept { return look_from(0, generation); }

 private:
  struct slot {
    atomic<std::uint64_t> owner{0};
    rising_time started;
  };

  static std::uint64_t tag(std::uint64_t generation) noexcept { return generation + 1; }

  [[nodiscard]] survey look_from(std::size_t first, std::uint64_t generation) const noexcept {
    survey found;
    for (std::size_t index = first, end = slots_.size(); index < end; ++index) {
      if (slots_[index].owner.load() != tag(generation)) continue;
      ++found.in_flight;
      found.oldest = smaller(found.oldest, slots_[index].started.get());
    }
    return found;
  }

  setting<std::size_t> count_;
  growing_array<slot> slots_;
};

}  // namespace seawall::detail
