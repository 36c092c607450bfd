// How often one policy has made each decision. A healthy call makes none, so these counters have no stripes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "seawall/core/event.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"
#include "seawall/metrics/families.hpp"

namespace seawall::detail {

/// Names one counter: an event's kind, or for three kinds, the event's particulars.
struct decision {
  static constexpr std::size_t per_group = 32;  ///< more than any of these enumerations has values
  static constexpr std::size_t count = 4 * per_group;

  constexpr decision(event_kind kind) noexcept : index(static_cast<std::size_t>(kind) % per_group) {}
  constexpr decision(errc rejected) noexcept
      : index(per_group + static_cast<std::size_t>(rejected) % per_group) {}
  constexpr decision(stop_reason why) noexcept
      : index(2 * per_group + static_cast<std::size_t>(why) % per_group) {}
  constexpr decision(circuit_state to) noexcept
      : index(3 * per_group + static_cast<std::size_t>(to) % per_group) {}

  static decision in(const event& happened) noexcept {
    if (happened.kind == event_kind::rejected) return known(happened.code.value_or(errc::refused));
    if (happened.kind == event_kind::retry_stopped) return happened.why_stopped;
    if (happened.kind == event_kind::circuit_changed) return happened.transition.to;
    return happened.kind;
  }

  static void write(std::size_t index, std::uint64_t times, series_writer& out) {
    const auto value = static_cast<std::uint8_t>(index % per_group);
    switch (index / per_group) {
      case 0: return out.add(families::events, times, to_string(static_cast<event_kind>(value)));
      case 1: return out.add(families::rejections, times, to_string(static_cast<errc>(value)));
      case 2: return out.add(families::retries_stopped, times, to_string(static_cast<stop_reason>(value)));
      default: return out.add(families::transitions, times, to_string(static_cast<circuit_state>(value)));
    }
  }

  std::size_t index;

 private:
  /// A user's gate can give any number as its code.
  static errc known(errc code) noexcept { return static_cast<std::size_t>(code) < per_group ? code : errc{}; }
};

class policy_tally {
 public:
  /// `usual` decisions are reported from zero on, so that a monitor sees the first as an increase.
  explicit policy_tally(std::span<const decision> usual) noexcept : usual_(usual) {}

  void count(decision made) noexcept { counts_[made.index].fetch_add(1, relaxed); }

  SEAWALL_COLD void report(series_writer& out) const {
    for (const decision expected : usual_) decision::write(expected.index, 0, out);
    for (std::size_t index = 0; index != decision::count; ++index) {
      if (const std::uint64_t times = counts_[index].load(relaxed)) decision::write(index, times, out);
    }
  }

 private:
  std::span<const decision> usual_;
  std::array<atomic<std::uint64_t>, decision::count> counts_{};
};

}  // namespace seawall::detail
