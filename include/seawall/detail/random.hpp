// Random draws for jitter. Nothing is rounded, so that a seed gives the same draws on every platform.
#pragma once

#include <chrono>
#include <cstdint>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/platform.hpp"

namespace seawall::detail {

/// The SplitMix64 generator (Steele, Lea and Flood, 2014). Not for secrets.
class random_stream {
 public:
  explicit constexpr random_stream(std::uint64_t seed) noexcept : state_(seed) {}

  constexpr std::uint64_t next() noexcept {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  /// Uniform in [0, 1). The conversion and the product are exact.
  constexpr double share() noexcept { return static_cast<double>(next() >> 11U) * 0x1p-53; }

  /// Uniform in [low, high], for 0 <= low <= high.
  constexpr std::int64_t between(std::int64_t low, std::int64_t high) noexcept {
    const auto span = static_cast<std::uint64_t>(high - low) + 1;
    const std::uint64_t biased = (0 - span) % span;  // draws below this would favour small results
    std::uint64_t bits = next();
    while (bits < biased) bits = next();
    return low + static_cast<std::int64_t>(bits % span);
  }

 private:
  std::uint64_t state_;
};

/// The stream for the `index`th decision of a seeded pipeline.
constexpr random_stream seeded_stream(std::uint64_t seed, std::uint64_t index) noexcept {
  return random_stream(random_stream(random_stream(seed).next() + index).next());
}

/// A stream unlike any other. Nothing is cached, so the two sides of a fork differ too.
inline random_stream fresh_stream() noexcept {
  static atomic<std::uint64_t> made{0};
  const auto wall_time = std::chrono::system_clock::now().time_since_epoch().count();
  std::uint64_t seed = seeded_stream(process_id(), reinterpret_cast<std::uintptr_t>(&made)).next();
  seed = seeded_stream(seed, static_cast<std::uint64_t>(wall_time)).next();
  return seeded_stream(seed, made.fetch_add(1, relaxed));
}

}  // namespace seawall::detail
