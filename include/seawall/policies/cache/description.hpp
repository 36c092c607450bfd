// A cache in metrics and in a configuration.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "seawall/engine/description.hpp"
#include "seawall/engine/descriptor.hpp"
#include "seawall/policies/cache/cache.hpp"

namespace seawall::detail {

// clang-format off
namespace families {
inline constexpr family loads{"seawall_cache_loads", "", "Loads that are under way for a cache."};
}  // namespace families
// clang-format on

/// One that a configuration describes. The type of its values is code, so the real cache is made when the
/// first handle names that type. Thread-safe.
class untyped_cache {
 public:
  untyped_cache(const cache_options& options, std::shared_ptr<clock> time)
      : options_(cache_store::checked(options)), time_(std::move(time)) {}

  [[nodiscard]] typed_policy typed(const descriptor* kind) const {
    const std::lock_guard lock(mutex_);
    if (real_.kind == nullptr && kind != nullptr) real_ = {kind, kind->make(&options_, time_, nullptr)};
    return real_;
  }

  void reconfigure(const cache_options& options) {
    const std::lock_guard lock(mutex_);
    if (real_.kind != nullptr) store().reconfigure(options);
    options_ = options;
  }

  [[nodiscard]] cache_snapshot snapshot() const {
    const std::lock_guard lock(mutex_);
    return real_.kind != nullptr ? store().snapshot() : cache_snapshot{.max_entries = options_.max_entries};
  }

 private:
  [[nodiscard]] cache_store& store() const {
    return *static_cast<cache_store*>(real_.kind->state(real_.handle.get()).get());
  }

  mutable std::mutex mutex_;
  cache_options options_;
  mutable typed_policy real_;
  const std::shared_ptr<clock> time_;
};

template <>
struct description<untyped_cache> : plain_description<untyped_cache, cache_options> {
  static constexpr std::string_view name = "cache";

  static void keys(auto& key, options& given) {
    key("max_entries", given.max_entries);
    key("ttl", given.ttl);
    key("stale_for", given.stale_for);
  }

  static void show(auto& line, const untyped_cache& rule) {
    const auto seen = rule.snapshot();
    line("values", seen.values);
    line("loads", seen.loads);
  }

  static bool can_become(const options& before, const options& after) {
    return before.max_entries == after.max_entries;
  }
};

template <class T>
struct description<cache_rule<T>> : plain_description<cache<T>> {
  static constexpr std::string_view name = "cache";
  static constexpr std::array<counter, 3> usual{event_kind::cache_hit, event_kind::cache_miss,
                                                event_kind::stale_served};

  static void gauges(auto& out, const cache_store& store) {
    const cache_snapshot seen = store.snapshot();
    out.add(families::entries, seen.values);
    out.add(families::entry_limit, seen.max_entries);
    out.add(families::loads, seen.loads);
  }
};

}  // namespace seawall::detail
