// <seawall/seawall.hpp>: the policies' classes.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include "checks.hpp"

namespace release_1_0 {

template <class P, class Options>
constexpr bool is_made_from() {
  return std::copyable<P> && std::constructible_from<P, const Options&>;
}

/// It can be retuned and looked at, through any copy.
template <class P, class Options, class Snapshot>
constexpr bool has_state() {
  COMPILES(some<const P&>().reconfigure(some<const Options&>()));
  GIVES_NOEXCEPT(Snapshot, some<const P&>().snapshot());
  return is_made_from<P, Options>();
}

template <class P, class Options, class Snapshot>
constexpr bool has_state_and_clock() {
  return has_state<P, Options, Snapshot>() &&
         std::constructible_from<P, const Options&, const std::shared_ptr<clock>&>;
}

static_assert(is_made_from<retry, retry_options>() && is_made_from<hedge, hedge_options>());
static_assert(is_made_from<timeout, timeout_options>() && is_made_from<timeout, std::chrono::seconds>());
static_assert(has_state<adaptive_timeout, adaptive_timeout_options, adaptive_timeout_snapshot>());
static_assert(has_state<bulkhead, bulkhead_options, bulkhead_snapshot>());
static_assert(has_state<thread_pool, thread_pool_options, thread_pool_snapshot>());
static_assert(has_state<fault_injector<>, fault_options, fault_injector_snapshot>());
static_assert(has_state_and_clock<retry_budget, retry_budget_options, retry_budget_snapshot>());
static_assert(has_state_and_clock<rate_limiter, rate_limit_options, rate_limiter_snapshot>());
static_assert(has_state_and_clock<circuit_breaker, circuit_breaker_options, circuit_breaker_snapshot>());
static_assert(has_state_and_clock<failover, failover_options, failover_snapshot>());
static_assert(has_state_and_clock<adaptive_limiter, adaptive_limit_options, adaptive_limiter_snapshot>());
static_assert(has_state_and_clock<throttler, throttle_options, throttler_snapshot>());
static_assert(has_state_and_clock<cache<int>, cache_options, cache_snapshot>());

COMPILES(retry(), hedge(), adaptive_timeout(), bulkhead(), thread_pool(), fault_injector<>(), retry_budget(),
         circuit_breaker(), failover(), adaptive_limiter(), throttler(), cache<int>(), idempotency_keys());

// A braced list must go on meaning the options.
COMPILES(retry({.max_attempts = 1}), hedge({.delay = 1s}), timeout({.limit = 1s}),
         bulkhead({.max_queued = 1}), adaptive_timeout({.margin = 1}), thread_pool({.threads = 1}),
         retry_budget({.ratio = 1}), rate_limiter({.permits = 1}), circuit_breaker({.open_for = 1s}),
         failover({.endpoints = 1}), adaptive_limiter({.min_limit = 1}), throttler({.ratio = 1}),
         cache<int>({.ttl = 1s}));

GIVES(backoff, constant(1s));
GIVES(backoff, linear(1s, 1min));
GIVES(backoff, exponential(1s, 1min));
GIVES(backoff, full_jitter(1s, 1min));
GIVES(backoff, equal_jitter(1s, 1min));
GIVES(backoff, decorrelated_jitter(1s, 1min));
GIVES(backoff, proportional_jitter(1s, 1min, 0.5));
GIVES(backoff, normal_jitter(1s, 1min));
static_assert(std::copyable<backoff> && std::convertible_to<std::chrono::seconds (*)(int), backoff>);

GIVES_NOEXCEPT(hedge_snapshot, some<const hedge&>().snapshot());
COMPILES(some<const thread_pool&>().shutdown());
GIVES(circuit_breaker, some<const failover&>().breaker(std::size_t{0}));
GIVES(std::string, new_idempotency_key());
GIVES(fallback<int>, fallback(1));
GIVES(classifier<verdict (*)(const int&)>, classifier(some<verdict (*)(const int&)>()));

inline void names(const circuit_breaker& breaker, circuit_breaker::permit& held) {
  GIVES_NOEXCEPT(circuit_state, breaker.state());
  GIVES_NOEXCEPT(circuit_breaker::permit, breaker.try_acquire());
  COMPILES_NOEXCEPT(breaker.force_open(), breaker.force_closed(), breaker.reset());
  static_assert(std::movable<circuit_breaker::permit>);
  COMPILES_NOEXCEPT(static_cast<bool>(std::as_const(held)), held.complete(verdict::success()));
  GIVES_NOEXCEPT(std::optional<rejection>, std::as_const(held).rejection());
}

inline void names(const cache<int>& values, std::string_view key) {
  static_assert(cacheable<std::string> && !cacheable<void>);
  COMPILES_NOEXCEPT(values.invalidate(key), values.clear());
}

inline void names(const fault_injector<int>& faults) {
  static_assert(std::derived_from<injected_error, std::runtime_error>);
  static_assert(std::constructible_from<injected_error>);
  COMPILES(fault_injector<std::string>({.result_rate = 1}, "converted"));
  GIVES(fault_injector<void>, fault_injector({.error_rate = 1}));
  GIVES(fault_injector<int>, fault_injector({.result_rate = 1}, 1));
  COMPILES_NOEXCEPT(faults.enable(), faults.disable());
}

template <class P, class Options>
constexpr bool has_one_for_each_key() {
  COMPILES(per_key<P>(Options(), {.max_keys = 1}), per_key<P>(Options(), {}, real_clock()));
  GIVES(std::optional<P>, some<const per_key<P>&>().at(std::string_view()));
  return keyable<P> && std::is_same_v<options_of<P>, Options> &&
         has_state<per_key<P>, Options, per_key_snapshot>();
}

static_assert(has_one_for_each_key<circuit_breaker, circuit_breaker_options>());
static_assert(has_one_for_each_key<bulkhead, bulkhead_options>());
static_assert(has_one_for_each_key<rate_limiter, rate_limit_options>());
static_assert(has_one_for_each_key<adaptive_limiter, adaptive_limit_options>());
static_assert(has_one_for_each_key<throttler, throttle_options>());

}  // namespace release_1_0
