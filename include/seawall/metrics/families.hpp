// The name and meaning of every counter and gauge. docs/metrics.md lists them, and users' alerts rely on
// them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "seawall/core/time.hpp"
#include "seawall/metrics/snapshot.hpp"

namespace seawall::detail {

struct family {
  /// What becomes of two values for one series, as when two pipelines have one name.
  enum class merge : std::uint8_t { sum, least, most };

  std::string_view name;
  std::string_view label;
  std::string_view help;
  merge merged = merge::sum;
};

// As in Prometheus, the name of a counter ends in "_total".
// clang-format off
namespace families {
inline constexpr family calls{"seawall_calls_total", "result", "Calls that have ended."};
inline constexpr family failed_attempts{"seawall_failed_attempts_total", "verdict", "Attempts whose verdict was not a success."};
inline constexpr family events{"seawall_policy_events_total", "event", "A policy's decisions that have no counter of their own."};
inline constexpr family rejections{"seawall_rejections_total", "code", "Calls or attempts that a policy refused."};
inline constexpr family retries_stopped{"seawall_retries_stopped_total", "reason", "Failures that a retry policy did not retry."};
inline constexpr family transitions{"seawall_circuit_transitions_total", "to", "Changes of a breaker's state that the pipeline's calls caused."};

inline constexpr family breakers{"seawall_circuit_breakers", "state", "Breakers in each state."};
inline constexpr family forced_breakers{"seawall_forced_circuit_breakers", "by", "Breakers that are held in their state."};
inline constexpr family concurrent{"seawall_concurrent_calls", "", "Calls that hold a permit or a thread."};
inline constexpr family concurrency_limit{"seawall_concurrency_limit", "", "Calls that may hold a permit or a thread at once."};
inline constexpr family queued{"seawall_queued_calls", "", "Calls that wait for a permit or a thread."};
inline constexpr family queue_limit{"seawall_queue_limit", "", "Calls that may wait for a permit or a thread."};
inline constexpr family permits{"seawall_available_permits", "", "Calls that a rate limiter would admit now."};
inline constexpr family budget{"seawall_available_retries", "", "Extra attempts that the retry budget would allow now.", family::merge::least};
inline constexpr family baseline{"seawall_baseline_latency_seconds", "", "The latency at rest that an adaptive limit has measured.", family::merge::most};
inline constexpr family timeout{"seawall_timeout_seconds", "", "The limit that an adaptive timeout would give a call now.", family::merge::most};
inline constexpr family hedge_delay{"seawall_hedge_delay_seconds", "", "How long a hedge would wait now before another attempt.", family::merge::most};
inline constexpr family entries{"seawall_entries", "", "Values in a cache, or keys in a per-key table."};
inline constexpr family entry_limit{"seawall_entry_limit", "", "Entries that a cache or a per-key table has room for."};
inline constexpr family loads{"seawall_cache_loads", "", "Loads that are under way for a cache."};
inline constexpr family held_back{"seawall_held_back_keys", "", "Keys whose policy is holding calls back."};
inline constexpr family pass_rate{"seawall_throttle_pass_ratio", "", "The chance that a throttle would send a call of normal priority.", family::merge::least};
}  // namespace families
// clang-format on

/// Adds the series of one policy, or of a pipeline as a whole, to a snapshot. None is added twice.
class series_writer {
 public:
  series_writer(std::vector<metric_series>& all, std::string_view pipeline, std::string_view policy) noexcept
      : all_(all), first_(all.size()), pipeline_(pipeline), policy_(policy) {}

  template <class Number>
  void add(const family& kind, Number value, std::string_view label_value = {}) {
    merge_in(kind, static_cast<double>(value), label_value);
  }

  void add(const family& kind, duration length) {
    merge_in(kind, static_cast<double>(length.count()) / 1e9, {});
  }

 private:
  void merge_in(const family& kind, double value, std::string_view label_value) {
    for (std::size_t index = first_; index != all_.size(); ++index) {
      metric_series& earlier = all_[index];
      if (earlier.name != kind.name || earlier.label_value != label_value) continue;
      if (kind.merged == family::merge::sum) earlier.value += value;
      if (kind.merged == family::merge::least) earlier.value = smaller(earlier.value, value);
      if (kind.merged == family::merge::most) earlier.value = larger(earlier.value, value);
      return;
    }
    const metric_type type = kind.name.ends_with("_total") ? metric_type::counter : metric_type::gauge;
    all_.push_back({kind.name, kind.help, type, std::string(pipeline_), std::string(policy_), kind.label,
                    label_value, value});
  }

  std::vector<metric_series>& all_;
  std::size_t first_;
  std::string_view pipeline_;
  std::string_view policy_;
};

}  // namespace seawall::detail
