// <seawall/metrics.hpp> and <seawall/registry.hpp>.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <map>
#include <seawall/metrics.hpp>
#include <seawall/registry.hpp>

#include "checks.hpp"

namespace release_1_0 {

static_assert(static_cast<int>(metric_type::counter) == 0 && static_cast<int>(metric_type::gauge) == 1);

inline void names(const metrics& counts, const metrics_snapshot& seen, std::string_view text) {
  using watched = pipeline<metered, retry>;
  static_assert(std::copyable<metrics> && takes_calls<watched>());
  COMPILES(metrics(), metrics({.max_names = 1}));
  GIVES(watched, counts.watch(some<const pipeline<retry>&>()));
  GIVES(metrics_snapshot, counts.snapshot());
  GIVES_NOEXCEPT(std::optional<double>, seen.value(text, text));
  GIVES_NOEXCEPT(std::optional<double>, seen.value(text, text, text));
  GIVES_NOEXCEPT(std::optional<double>, seen.value(text, text, text, text));
}

inline void names(const config_error& error) {
  static_assert(std::derived_from<config_error, std::invalid_argument>);
  static_assert(std::constructible_from<config_error, std::string_view, std::string_view>);
  GIVES_NOEXCEPT(std::string_view, error.path());
  GIVES_NOEXCEPT(std::string_view, error.problem());
}

template <class... Options>
constexpr bool configure_policies = (std::convertible_to<Options, policy_config> && ...);

inline void names(const policy_config& entry) {
  static_assert(
      configure_policies<timeout_options, retry_options, retry_budget_options, circuit_breaker_options,
                         bulkhead_options, thread_pool_options, rate_limit_options, adaptive_limit_options,
                         throttle_options, adaptive_timeout_options, fault_options, hedge_options,
                         failover_options, cache_options, use_shared>);
  static_assert(std::copyable<policy_config>);
  GIVES(policy_config, policy_config::per_key<bulkhead>({.max_queued = 1}));
  GIVES(policy_config, policy_config::per_key<bulkhead>({}, {.max_keys = 1}));
  GIVES(policy_config, entry.with_budget(use_shared{"name"}));
}

inline void names(const registry& pipelines, const configuration& config,
                  const pipeline_builder<retry>& code) {
  static_assert(std::copyable<registry>);
  COMPILES(registry(config), registry(config, {.metrics = metrics()}), registry({}, {}));
  COMPILES(pipelines.reload(config), pipelines.reload({}));
  GIVES(configured_pipeline<>, pipelines.get("name"));
  GIVES(configured_pipeline<>, pipelines.get(std::string(), {.hedge = true}));
  GIVES(configured_pipeline<retry>, pipelines.get(code));
  GIVES(configured_pipeline<retry>, pipelines.get(code, {.hedge = true}));
  GIVES(any_pipeline<int>, pipelines.get<int>("name"));
  GIVES(any_pipeline<int>, pipelines.get<int>(std::string(), {.hedge = true}));
  GIVES(any_pipeline<int>, pipelines.get<int>(code));
  GIVES(any_pipeline<int>, pipelines.get<int>(code, {.hedge = true}));
  GIVES(std::optional<bulkhead>, pipelines.find<bulkhead>("name"));
  GIVES(std::vector<pipeline_status>, pipelines.list());
  GIVES(std::string, to_string(pipeline_status()));

  static_assert(takes_calls<configured_pipeline<>>() && takes_calls<configured_pipeline<retry>>());
  GIVES(std::optional<rejection>, pipelines.get("name").submit(action));
  GIVES(std::optional<rejection>, pipelines.get("name").submit(action, {.key = ""}));
}

const std::vector<any_duration> latency_buckets{100us, 250us, 500us, 1ms, 2500us, 5ms, 10ms, 25ms, 50ms,
                                                100ms, 250ms, 500ms, 1s,  2500ms, 5s,  10s,  25s,  50s};

FIELDS(metrics_options, FIELD(latency_buckets, latency_buckets, std::vector<any_duration>),
       FIELD(max_names, 1000, int))

FIELDS(metric_series, FIELD(name, unset, std::string_view), FIELD(help, unset, std::string_view),
       FIELD(type, metric_type::counter, metric_type), FIELD(pipeline, unset, std::string),
       FIELD(policy, unset, std::string), FIELD(label, unset, std::string_view),
       FIELD(label_value, unset, std::string_view), FIELD(value, 0, double))

FIELDS(latency_bucket, FIELD(up_to, 0s, duration), FIELD(calls, 0, std::uint64_t))

FIELDS(latency_histogram, FIELD(pipeline, unset, std::string), FIELD(succeeded, true, bool),
       FIELD(buckets, unset, std::vector<latency_bucket>), FIELD(calls, 0, std::uint64_t),
       FIELD(total_seconds, 0, double))

FIELDS(metrics_snapshot, FIELD(series, unset, std::vector<metric_series>),
       FIELD(latencies, unset, std::vector<latency_histogram>))

FIELDS(use_shared, FIELD(name, unset, std::string))

FIELDS(configuration, FIELD(pipelines, unset, std::map<std::string, std::vector<policy_config>>),
       FIELD(shared, unset, std::map<std::string, policy_config>))

FIELDS(configured_pipeline_options, FIELD(thread_pool, false, bool), FIELD(hedge, false, bool),
       FIELD(endpoints, 1, int))

FIELDS(registry_options, FIELD(clock, real_clock(), std::shared_ptr<clock>),
       FIELD(metrics, unset, std::optional<metrics>))

FIELDS(policy_status, FIELD(kind, unset, std::string), FIELD(shared_name, unset, std::string),
       FIELD(state, unset, std::map<std::string, std::string>))

FIELDS(pipeline_status, FIELD(name, unset, std::string), FIELD(policies, unset, std::vector<policy_status>))

}  // namespace release_1_0
