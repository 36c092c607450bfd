// How often one policy has made each decision. A healthy call makes none, so these counters have no stripes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <string_view>

#include "seawall/detail/atomic.hpp"
#include "seawall/metrics/series_writer.hpp"

namespace seawall::detail {

class policy_tally {
 public:
  explicit policy_tally(std::span<const counter> usual) noexcept : usual_(usual) {}

  void count(const event& happened) noexcept {
    if (happened.kind != event_kind::custom || !count_by_name(happened.name))
      counts_[counter_of(happened).index].fetch_add(1, relaxed);
  }

  SEAWALL_COLD void report(series_writer& out) const {
    for (const counter expected : usual_) write(expected.index, 0, out);
    for (std::size_t index = 0; index != counter::count; ++index) {
      if (const std::uint64_t times = counts_[index].load(relaxed)) write(index, times, out);
    }
    const std::lock_guard lock(naming_);
    for (const auto& [name, times] : named_) {
      if (times != 0) out.add(families::events, times, name);
    }
  }

 private:
  struct named_count {
    std::string_view name;
    std::uint64_t times = 0;
  };

  static counter counter_of(const event& happened) noexcept {
    if (happened.kind == event_kind::rejected) return known(happened.code.value_or(errc::refused));
    if (happened.kind == event_kind::retry_stopped) return happened.why_stopped;
    if (happened.kind == event_kind::circuit_changed) return happened.transition.to;
    return happened.kind;
  }

  /// A user's policy can give any number as its code.
  static errc known(errc code) noexcept {
    return static_cast<std::size_t>(code) < counter::per_group ? code : errc{};
  }

  static void write(std::size_t index, std::uint64_t times, series_writer& out) {
    const auto value = static_cast<std::uint8_t>(index % counter::per_group);
    switch (index / counter::per_group) {
      case 0: return out.add(families::events, times, to_string(static_cast<event_kind>(value)));
      case 1: return out.add(families::rejections, times, to_string(static_cast<errc>(value)));
      case 2: return out.add(families::retries_stopped, times, to_string(static_cast<stop_reason>(value)));
      default: return out.add(families::transitions, times, to_string(static_cast<circuit_state>(value)));
    }
  }

  /// False if there is no room for another name.
  bool count_by_name(std::string_view name) noexcept {
    const std::lock_guard lock(naming_);
    for (named_count& each : named_) {
      if (each.times != 0 && each.name != name) continue;
      each = {name, each.times + 1};
      return true;
    }
    return false;
  }

  std::span<const counter> usual_;
  std::array<atomic<std::uint64_t>, counter::count> counts_{};
  mutable std::mutex naming_;
  std::array<named_count, 16> named_{};
};

}  // namespace seawall::detail
