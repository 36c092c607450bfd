// The policies whose options are data. To add one, specialize `described` and list it in `described_options`.
//
//   policy       its handle. With `reconfigure` it is kept across reloads; without, it is made anew.
//   name         in files, paths and listings. It and the keys are stored by users, and never change.
//   variant      for kinds that share a name, the key that tells them apart.
//   keys         names each option, as its field is named.
//   show         what an operator sees of it.
//   can_become   if false, a reload makes it anew all the same.
//   objection    why a handle cannot have it.
#pragma once

#include <string>
#include <string_view>

#include "seawall/pipeline/builder.hpp"
#include "seawall/policies/cache/description.hpp"

namespace seawall {

/// What the operations that are called through a handle are written for. A configuration that asks more of
/// them is refused, so that no edit of a file can make correct code unsafe.
struct configured_pipeline_options {
  /// They block, and may outlive the call. The pipeline must have a thread pool if so, and otherwise none.
  bool thread_pool = false;

  /// Their attempts may overlap, so the pipeline may have a hedge.
  bool hedge = false;

  /// How many values of `ctx.endpoint()` they know. A failover may have no more.
  int endpoints = 1;
};

namespace detail {

template <class Options>
struct described;

struct plainly_described {
  static constexpr bool stands_in_pipelines = true;
  static constexpr std::string_view variant{};

  static void show(auto& /*line*/, const auto& /*policy*/) {}
  static bool can_become(const auto& /*before*/, const auto& /*after*/) { return true; }
  static std::string objection(const auto& /*options*/, const configured_pipeline_options& /*handle*/) {
    return {};
  }
};

template <>
struct described<timeout_options> : plainly_described {
  using policy = timeout;
  static constexpr std::string_view name = "timeout";

  static void keys(auto& key, timeout_options& options) {
    key.principal("limit", options.limit);
    key("keep_late_value", options.keep_late_value);
  }
};

template <>
struct described<retry_options> : plainly_described {
  using policy = retry;
  static constexpr std::string_view name = "retry";

  static void keys(auto& key, retry_options& options) {
    key("max_attempts", options.max_attempts);
    key("backoff", options.backoff);
    key("max_retry_after", options.max_retry_after);
    key("max_elapsed", options.max_elapsed);
    key("retry_rejections", options.retry_rejections);
    key("retry_nested", options.retry_nested);
    key.budget();
  }

  static void show(auto& line, const retry& policy) {
    if (const budget_rule* budget = policy_access::rule(policy).budget()) line("budget", budget->available());
  }
};

template <>
struct described<retry_budget_options> : plainly_described {
  using policy = retry_budget;
  static constexpr std::string_view name = "retry_budget";
  static constexpr bool stands_in_pipelines = false;

  static void keys(auto& key, retry_budget_options& options) {
    key("ratio", options.ratio);
    key("recent_calls", options.recent_calls);
    key("min_per_second", options.min_per_second);
  }
};

template <>
struct described<circuit_breaker_options> : plainly_described {
  using policy = circuit_breaker;
  static constexpr std::string_view name = "circuit_breaker";

  static void keys(auto& key, circuit_breaker_options& options) {
    key("trip", options.trip);
    key("open_for", options.open_for);
    key("half_open_probes", options.half_open_probes);
    key("successes_to_close", options.successes_to_close);
    key("probe_timeout", options.probe_timeout);
    key("slow", options.slow);
    key("growth", options.growth);
    key("observe_only", options.observe_only);
  }

  static void show(auto& line, const circuit_breaker& policy) {
    const circuit_breaker_snapshot seen = policy.snapshot();
    line("state", to_string(seen.state));
    line("forced", seen.forced);
    if (seen.unhealthy) line("unhealthy", true);
    line("calls", seen.calls);
    line("failures", seen.failures);
    line("retry_after", seen.retry_after);
  }
};

template <>
struct described<bulkhead_options> : plainly_described {
  using policy = bulkhead;
  static constexpr std::string_view name = "bulkhead";

  static void keys(auto& key, bulkhead_options& options) {
    key("max_concurrent", options.max_concurrent);
    key("max_queued", options.max_queued);
    key("max_wait", options.max_wait);
  }

  static void show(auto& line, const bulkhead& policy) {
    const bulkhead_snapshot seen = policy.snapshot();
    line("in_use", seen.in_use);
    line("queued", seen.queued);
    line("max_concurrent", seen.max_concurrent);
  }
};

template <>
struct described<thread_pool_options> : plainly_described {
  using policy = thread_pool;
  static constexpr std::string_view name = "thread_pool";

  static void keys(auto& key, thread_pool_options& options) {
    key("threads", options.threads);
    key("max_queued", options.max_queued);
  }

  static void show(auto& line, const thread_pool& policy) {
    const thread_pool_snapshot seen = policy.snapshot();
    line("in_use", seen.in_use);
    line("queued", seen.queued);
    line("threads", seen.threads);
  }

  static std::string objection(const thread_pool_options& /*options*/,
                               const configured_pipeline_options& handle) {
    return handle.thread_pool
               ? ""
               : "would let operations outlive their calls; the code must ask for {.thread_pool = true}";
  }
};

template <>
struct described<rate_limit_options> : plainly_described {
  using policy = rate_limiter;
  static constexpr std::string_view name = "rate_limit";

  static void keys(auto& key, rate_limit_options& options) {
    key.required("permits", options.permits);
    key("per", options.per);
    key("burst", options.burst);
    key("max_wait", options.max_wait);
  }

  static void show(auto& line, const rate_limiter& policy) {
    const rate_limiter_snapshot seen = policy.snapshot();
    line("available", seen.available);
    line("retry_after", seen.retry_after);
  }
};

template <>
struct described<adaptive_limit_options> : plainly_described {
  using policy = adaptive_limiter;
  static constexpr std::string_view name = "adaptive_limit";

  static void keys(auto& key, adaptive_limit_options& options) {
    key("initial_limit", options.initial_limit);
    key("min_limit", options.min_limit);
    key("max_limit", options.max_limit);
    key("tolerance", options.tolerance);
    key("max_failure_rate", options.max_failure_rate);
    key("min_calls", options.min_calls);
  }

  static void show(auto& line, const adaptive_limiter& policy) {
    const adaptive_limiter_snapshot seen = policy.snapshot();
    line("limit", seen.limit);
    line("in_use", seen.in_use);
    line("baseline", seen.baseline);
  }
};

template <>
struct described<throttle_options> : plainly_described {
  using policy = throttler;
  static constexpr std::string_view name = "throttle";

  static void keys(auto& key, throttle_options& options) {
    key("ratio", options.ratio);
    key("window", options.window);
    key("free_calls", options.free_calls);
    key("min_pass_rate", options.min_pass_rate);
  }

  static void show(auto& line, const throttler& policy) {
    const throttler_snapshot seen = policy.snapshot();
    line("requests", seen.requests);
    line("accepts", seen.accepts);
    line("pass_rate", seen.pass_rate);
  }
};

template <>
struct described<adaptive_timeout_options> : plainly_described {
  using policy = adaptive_timeout;
  static constexpr std::string_view name = "adaptive_timeout";

  static void keys(auto& key, adaptive_timeout_options& options) {
    key("percentile", options.percentile);
    key("margin", options.margin);
    key("min_limit", options.min_limit);
    key("max_limit", options.max_limit);
    key("keep_late_value", options.keep_late_value);
  }

  static void show(auto& line, const adaptive_timeout& policy) { line("limit", policy.snapshot().limit); }
};

template <>
struct described<fault_options> : plainly_described {
  using policy = fault_injector<>;
  static constexpr std::string_view name = "inject_faults";

  static void keys(auto& key, fault_options& options) {
    key("error_rate", options.error_rate);
    key("latency_rate", options.latency_rate);
    key("latency", options.latency);
    key("max_latency", options.max_latency);
    key("seed", options.seed);
    key("enabled", options.enabled);
  }

  static void show(auto& line, const fault_injector<>& policy) {
    const fault_injector_snapshot seen = policy.snapshot();
    line("enabled", seen.enabled);
    line("errors", seen.errors);
    line("delays", seen.delays);
  }
};

template <>
struct described<hedge_options> : plainly_described {
  using policy = hedge;
  static constexpr std::string_view name = "hedge";

  static void keys(auto& key, hedge_options& options) {
    key("max_attempts", options.max_attempts);
    key("delay", options.delay);
    key("percentile", options.percentile);
    key.budget();
  }

  static void show(auto& line, const hedge& policy) { line("delay", policy.snapshot().delay); }

  static std::string objection(const hedge_options& /*options*/, const configured_pipeline_options& handle) {
    return handle.hedge ? "" : "would make attempts overlap; the code must ask for {.hedge = true}";
  }
};

template <>
struct described<failover_options> : plainly_described {
  using policy = failover;
  static constexpr std::string_view name = "failover";

  static void keys(auto& key, failover_options& options) {
    key("endpoints", options.endpoints);
    key("round_robin", options.round_robin);
    key.nested(options.circuit_breaker);
  }

  static void show(auto& line, const failover& policy) {
    const failover_snapshot seen = policy.snapshot();
    line("endpoints", seen.endpoints);
    line("open", seen.open);
  }

  static std::string objection(const failover_options& options, const configured_pipeline_options& handle) {
    if (options.endpoints <= handle.endpoints) return {};
    return "has " + std::to_string(options.endpoints) +
           " endpoints; the code has said {.endpoints = " + std::to_string(handle.endpoints) + '}';
  }
};

template <>
struct described<cache_options> : plainly_described {
  using policy = untyped_cache;
  static constexpr std::string_view name = "cache";

  static void keys(auto& key, cache_options& options) {
    key("max_entries", options.max_entries);
    key("ttl", options.ttl);
    key("stale_for", options.stale_for);
  }

  static void show(auto& line, const untyped_cache& policy) {
    const cache_snapshot seen = policy.snapshot();
    line("values", seen.values);
    line("loads", seen.loads);
  }

  static bool can_become(const cache_options& before, const cache_options& after) {
    return before.max_entries == after.max_entries;
  }
};

template <keyable P>
struct described<keyed_options<P>> : plainly_described {
  using policy = per_key<P>;
  static constexpr std::string_view name = "per_key";
  static constexpr std::string_view variant = described<options_of<P>>::name;

  static void keys(auto& key, keyed_options<P>& options) {
    key("max_keys", options.table.max_keys);
    key.nested(options.each);
  }

  static void show(auto& line, const policy& table) {
    const per_key_snapshot seen = table.snapshot();
    line("each", variant);
    line("keys", seen.keys);
    line("holding_back", seen.holding_back);
  }

  static bool can_become(const keyed_options<P>& before, const keyed_options<P>& after) {
    return before.table.max_keys == after.table.max_keys;
  }
};

template <class... Options>
struct options_list {};

using described_options =
    options_list<timeout_options, retry_options, retry_budget_options, circuit_breaker_options,
                 bulkhead_options, thread_pool_options, rate_limit_options, adaptive_limit_options,
                 throttle_options, adaptive_timeout_options, fault_options, hedge_options, failover_options,
                 cache_options, keyed_options<circuit_breaker>, keyed_options<bulkhead>,
                 keyed_options<rate_limiter>, keyed_options<adaptive_limiter>, keyed_options<throttler>>;

/// The options of a policy that a configuration can hold.
template <class Options>
concept configurable = requires { described<Options>::name; };

}  // namespace detail
}  // namespace seawall
