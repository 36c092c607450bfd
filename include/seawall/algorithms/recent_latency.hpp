// A percentile of recent latencies, from a histogram of fixed size (5 KB). No lock, no allocation.
//
// The buckets are the steps of `log_scale`, and the estimate is a bucket's upper edge: at most 3.2% above the
// true percentile, and not below it. Samples fade by number, not by time: all weights halve after every
// `half_life()` samples. Thread-safe. Racing threads may publish an estimate that is a few samples old.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "seawall/algorithms/log_scale.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/attributes.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/platform.hpp"

namespace seawall::detail {

class recent_latency {
 public:
  /// For the option that a percentile comes from.
  static double checked(const char* field, double percentile) {
    check_between(field, percentile, 0.5, 0.99999);
    return percentile;
  }

  /// `percentile` is one that `checked` allows.
  explicit recent_latency(double percentile) noexcept : tail_(tail_of(percentile)) {}

  /// If `percentile` is another than before, starts afresh with it. One thread at a time.
  SEAWALL_COLD void follow(double percentile) noexcept {
    if (tail_.exchange(tail_of(percentile), relaxed) == tail_of(percentile)) return;
    for (atomic<std::uint32_t>& weight : weights_) weight.store(0, relaxed);
    samples_.store(0, relaxed);
    estimate_.store(-1, relaxed);
  }

  SEAWALL_INLINE void record(duration latency) noexcept {
    const std::size_t bucket = log_scale::step_of(latency);
    for (std::size_t top = highest_.load(relaxed); top < bucket;) {
      if (highest_.compare_exchange_weak(top, bucket, relaxed)) break;
    }
    weights_[bucket].fetch_add(fresh_weight, relaxed);
    const std::uint64_t samples = samples_.fetch_add(1, relaxed) + 1;
    if (samples % refresh_every == 0 || !estimate()) [[unlikely]] {
      refresh(samples);
    }
  }

  /// Empty until there are `enough()` samples. After that it is renewed at every 32nd.
  [[nodiscard]] SEAWALL_INLINE std::optional<duration> estimate() const noexcept {
    const std::int64_t nanoseconds = estimate_.load(relaxed);
    if (nanoseconds < 0) return std::nullopt;
    return duration(nanoseconds);
  }

  /// So many that one lies above the percentile, and 20 at least.
  [[nodiscard]] std::uint64_t enough() const noexcept {
    const std::uint64_t tail = tail_.load(relaxed);
    return larger<std::uint64_t>((million + tail - 1) / tail, 20);
  }

  /// From 10 to 20 times `enough()`.
  [[nodiscard]] std::uint64_t half_life() const noexcept { return std::bit_ceil(10 * enough()); }

  /// After this many slow samples in a row, the estimate has risen to them.
  [[nodiscard]] std::uint64_t samples_to_rise() const noexcept {
    return 2 * half_life() * tail_.load(relaxed) / million + 2 * refresh_every;
  }

 private:
  static constexpr std::uint64_t million = 1'000'000;
  static constexpr std::uint64_t refresh_every = 32;

  // Large enough that a lone sample in the tail is halved, and not rounded away.
  static constexpr std::uint32_t fresh_weight = 256;

  static std::uint64_t tail_of(double percentile) noexcept {
    return static_cast<std::uint64_t>(saturate((1 - percentile) * million).count());
  }

  /// The sum of all weights follows from the number of samples, so only the tail has to be read.
  static std::uint64_t total_weight(std::uint64_t samples, std::uint64_t halving) noexcept {
    const std::uint64_t period = halving * fresh_weight;
    const std::uint64_t faded = period - (period >> smaller<std::uint64_t>(samples / halving, 63));
    return faded + samples % halving * fresh_weight;
  }

  SEAWALL_NOINLINE void refresh(std::uint64_t samples) noexcept {
    if (samples < enough()) return;
    const std::uint64_t halving = half_life();
    if (samples % halving == 0) fade();
    const std::uint64_t allowed_above = total_weight(samples, halving) * tail_.load(relaxed) / million;
    std::uint64_t seen = 0;
    std::size_t found = 0;
    for (std::size_t bucket = highest_.load(relaxed) + 1; bucket-- != 0 && seen <= allowed_above;) {
      const std::uint32_t weight = weights_[bucket].load(relaxed);
      if (weight != 0) found = bucket;
      seen += weight;
    }
    const std::int64_t edge = log_scale::upper_edge(found).count();
    if (estimate_.load(relaxed) != edge) estimate_.store(edge, relaxed);
  }

  void fade() noexcept {
    for (atomic<std::uint32_t>& place : weights_) {
      std::uint32_t weight = place.load(relaxed);
      while (weight != 0 && !place.compare_exchange_weak(weight, weight / 2, relaxed)) {
      }
    }
  }

  // Every value here stands alone and guards no other memory, so all operations are relaxed.
  atomic<std::uint64_t> tail_;  // the share above the percentile, in millionths
  atomic<std::int64_t> estimate_{-1};
  atomic<std::size_t> highest_{0};
  alignas(cache_line) atomic<std::uint64_t> samples_{0};
  std::array<atomic<std::uint32_t>, log_scale::steps> weights_{};
};

}  // namespace seawall::detail
