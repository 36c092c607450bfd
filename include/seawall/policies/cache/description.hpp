// A cache that a configuration describes. The type of its values is code, so the real cache is made when the
// first handle names that type.
#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "seawall/detail/type_tag.hpp"
#include "seawall/policies/cache/layer.hpp"

namespace seawall::detail {

struct typed_cache {
  const type_mark* type = nullptr;  ///< of its handle
  shared_object handle{};
  slot state{};
  cache_store* store = nullptr;

  template <cacheable T>
  static typed_cache make(const cache_options& options, const std::shared_ptr<clock>& time) {
    const shared<cache<T>> made = share<cache<T>>(options, time);
    return {&type_tag<cache<T>>, made, policy_access::state(*made), &policy_access::rule(*made)};
  }
};

/// Thread-safe.
class untyped_cache {
 public:
  using maker = typed_cache (*)(const cache_options&, const std::shared_ptr<clock>&);

  untyped_cache(const cache_options& options, std::shared_ptr<clock> time)
      : options_(cache_store::checked(options)), time_(std::move(time)) {}

  /// Uses `make` unless the cache has a type already, or `make` is null.
  [[nodiscard]] typed_cache typed(maker make = nullptr) const {
    const std::lock_guard lock(mutex_);
    if (typed_.store == nullptr && make != nullptr) typed_ = make(options_, time_);
    return typed_;
  }

  void reconfigure(const cache_options& options) const {
    const std::lock_guard lock(mutex_);
    if (typed_.store != nullptr) typed_.store->reconfigure(options);
    options_ = options;
  }

  [[nodiscard]] cache_snapshot snapshot() const {
    const std::lock_guard lock(mutex_);
    return typed_.store != nullptr ? typed_.store->snapshot()
                                   : cache_snapshot{.max_entries = options_.max_entries};
  }

 private:
  mutable std::mutex mutex_;
  mutable cache_options options_;
  mutable typed_cache typed_;
  const std::shared_ptr<clock> time_;
};

}  // namespace seawall::detail
