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

#include "seawall/core/log_scale.hpp"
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
  explicit recent_latency(double percentile) noexcept
      : tail_(static_cast<std::uint64_t>(saturate((1 - percentile) * million).count())),
        enough_(larger<std::uint64_t>((million + tail_ - 1) / tail_, 20)),
        half_life_(std::bit_ceil(10 * enough_)) {}

  SEAWALL_INLINE void record(duration latency) noexcept {
    const std::size_t bucket = log_scale::step_of(latency);
    for (std::size_t top = highest_.load(relaxed); top < bucket;) {
      if (highest_.compare_exchange_weak(top, bucket, relaxed)) break;
    }
    weights_[bucket].fetch_add(fresh_weight, relaxed);
    const std::uint64_t samples = samples_.fetch_add(1, relaxed) + 1;
    if (samples % refresh_every == 0 || samples == enough_) [[unlikely]] {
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
  [[nodiscard]] std::uint64_t enough() const noexcept { return enough_; }

  /// From 10 to 20 times `enough()`.
  [[nodiscard]] std::uint64_t half_life() const noexcept { return half_life_; }

  /// After this many slow samples in a row, the estimate has risen to them.
  [[nodiscard]] std::uint64_t samples_to_rise() const noexcept {
    return 2 * half_life_ * tail_ / million + 2 * refresh_every;
  }

 private:
  static constexpr std::uint64_t million = 1'000'000;
  static constexpr std::uint64_t refresh_every = 32;

  // Large enough that a lone sample in the tail is halved, and not rounded away.
  static constexpr std::uint32_t fresh_weight = 256;

  /// The sum of all weights follows from the number of samples, so only the tail has to be read.
  [[nodiscard]] std::uint64_t total_weight(std::uint64_t samples) const noexcept {
    const std::uint64_t period = half_life_ * fresh_weight;
    const std::uint64_t faded = period - (period >> smaller<std::uint64_t>(samples / half_life_, 63));
    return faded + samples % half_life_ * fresh_weight;
  }

  SEAWALL_NOINLINE void refresh(std::uint64_t samples) noexcept {
    if (samples < enough_) return;
    if (samples % half_life_ == 0) fade();
    const std::uint64_t allowed_above = total_weight(samples) * tail_ / million;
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
  const std::uint64_t tail_;  // the share above the percentile, in millionths
  const std::uint64_t enough_;
  const std::uint64_t half_life_;
  atomic<std::int64_t> estimate_{-1};
  atomic<std::size_t> highest_{0};
  alignas(cache_line) atomic<std::uint64_t> samples_{0};
  std::array<atomic<std::uint32_t>, log_scale::steps> weights_{};
};

}  // namespace seawall::detail
