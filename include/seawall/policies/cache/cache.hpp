// Cache: answers a call from an earlier result with the same `call_options::cache_key`. Concurrent calls for
// one key share one load, and when a load fails, the last good value is served, marked stale.
//
//     auto quotes = seawall::pipeline_builder("quotes").cache<quote>({.ttl = 5s}).circuit_breaker().build();
//     quotes.try_call(get, {.cache_key = "ACME"});
#pragma once

#include <chrono>
#include <concepts>
#include <memory>
#include <string_view>
#include <type_traits>

#include "seawall/core/policy.hpp"
#include "seawall/core/real_clock.hpp"
#include "seawall/policies/cache/store.hpp"

namespace seawall {

/// Each caller gets a copy, so keep what is large in a `std::shared_ptr<const T>`.
template <class T>
concept cacheable = std::is_object_v<T> && !std::is_const_v<T> && std::copy_constructible<T>;

namespace detail {

template <class T>
struct cache_rule : cache_store {
  using cache_store::cache_store;
};

}  // namespace detail

/// Copies share the values. Thread-safe.
template <cacheable T>
class cache : public detail::policy_handle<detail::cache_rule<T>> {
 public:
  explicit cache(const cache_options& options = {}, const std::shared_ptr<clock>& time = real_clock())
      : detail::policy_handle<detail::cache_rule<T>>(detail::share<detail::cache_rule<T>>(options, time)) {}

  /// Forgets the key's value, stale or not. A load under way is not stored, and later calls do not join it.
  void invalidate(std::string_view key) const noexcept { this->rule().invalidate(key); }

  /// The same for every key.
  void clear() const noexcept { this->rule().clear(); }

  /// Changes the times, also for the values held. `max_entries` must stay as it is.
  void reconfigure(const cache_options& options) const { this->rule().reconfigure(options); }

  [[nodiscard]] cache_snapshot snapshot() const noexcept { return this->rule().snapshot(); }
};

}  // namespace seawall
