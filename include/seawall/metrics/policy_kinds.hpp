// What metrics know of each kind of policy: its label, the decisions that it usually makes, and its gauges.
// A new policy adds a `metrics_of` here.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "seawall/metrics/families.hpp"
#include "seawall/metrics/policy_tally.hpp"
#include "seawall/pipeline/builder.hpp"

namespace seawall::detail {

/// A policy with no gauges and no usual decisions.
struct plain_metrics {
  static constexpr std::array<decision, 0> usual{};

  template <class State>
  static void read(const State& /*state*/, series_writer& /*out*/) noexcept {}
};

inline void read_budget(const budget_rule* budget, series_writer& out) {
  if (budget != nullptr) out.add(families::budget, budget->available());
}

inline void read_breaker(const circuit_breaker_snapshot& seen, series_writer& out) {
  for (const circuit_state state : {circuit_state::closed, circuit_state::open, circuit_state::half_open}) {
    out.add(families::breakers, seen.state == state, to_string(state));
  }
  out.add(families::forced_breakers, seen.forced, "hand");
  out.add(families::forced_breakers, seen.unhealthy, "health_check");
}

template <class Snapshot>
void read_load(const Snapshot& seen, int limit, series_writer& out) {
  out.add(families::concurrent, seen.in_use);
  out.add(families::concurrency_limit, limit);
  out.add(families::queued, seen.queued);
  out.add(families::queue_limit, seen.max_queued);
}

/// For a user's gate. `read` runs under a lock, so it must not run a user's code.
template <class State>
struct metrics_of : plain_metrics {
  static constexpr std::string_view label = "gate";
};

template <class F>
struct metrics_of<classifier_rule<F>> : plain_metrics {
  static constexpr std::string_view label = "classifier";
};

template <class F>
struct metrics_of<fallback_rule<F>> : plain_metrics {
  static constexpr std::string_view label = "fallback";
  static constexpr std::array<decision, 1> usual{event_kind::fallback_used};
};

template <>
struct metrics_of<idempotency_key_rule> : plain_metrics {
  static constexpr std::string_view label = "idempotency_keys";
};

template <>
struct metrics_of<timeout_rule> : plain_metrics {
  static constexpr std::string_view label = "timeout";
  static constexpr std::array<decision, 1> usual{event_kind::timed_out};
};

template <>
struct metrics_of<adaptive_timeout_rule> {
  static constexpr std::string_view label = "adaptive_timeout";
  static constexpr std::array<decision, 1> usual{event_kind::timed_out};

  static void read(const adaptive_timeout_rule& rule, series_writer& out) {
    out.add(families::timeout, rule.snapshot().limit);
  }
};

template <class Result>
struct metrics_of<fault_rule<Result>> : plain_metrics {
  static constexpr std::string_view label = "inject_faults";
  static constexpr std::array<decision, 1> usual{event_kind::fault_injected};
};

template <>
struct metrics_of<retry_rule> {
  static constexpr std::string_view label = "retry";
  static constexpr std::array<decision, 3> usual{event_kind::retry_scheduled, stop_reason::max_attempts,
                                                 stop_reason::budget};

  static void read(const retry_rule& rule, series_writer& out) { read_budget(rule.budget(), out); }
};

template <>
struct metrics_of<breaker_rule> {
  static constexpr std::string_view label = "circuit_breaker";
  static constexpr std::array<decision, 4> usual{errc::circuit_open, circuit_state::closed,
                                                 circuit_state::open, circuit_state::half_open};

  static void read(const breaker_rule& rule, series_writer& out) { read_breaker(rule.snapshot(), out); }
};

template <>
struct metrics_of<bulkhead_rule> {
  static constexpr std::string_view label = "bulkhead";
  static constexpr std::array<decision, 2> usual{errc::bulkhead_full, event_kind::queued};

  static void read(const bulkhead_rule& rule, series_writer& out) {
    const bulkhead_snapshot seen = rule.snapshot();
    read_load(seen, seen.max_concurrent, out);
  }
};

template <>
struct metrics_of<pool_rule> {
  static constexpr std::string_view label = "thread_pool";
  static constexpr std::array<decision, 1> usual{errc::bulkhead_full};

  static void read(const pool_rule& rule, series_writer& out) {
    const thread_pool_snapshot seen = rule.snapshot();
    read_load(seen, seen.threads, out);
  }
};

template <>
struct metrics_of<rate_rule> {
  static constexpr std::string_view label = "rate_limit";
  static constexpr std::array<decision, 2> usual{errc::rate_limited, event_kind::queued};

  static void read(const rate_rule& rule, series_writer& out) {
    out.add(families::permits, rule.snapshot().available);
  }
};

template <>
struct metrics_of<adaptive_rule> {
  static constexpr std::string_view label = "adaptive_limit";
  static constexpr std::array<decision, 1> usual{errc::overloaded};

  static void read(const adaptive_rule& rule, series_writer& out) {
    const adaptive_limiter_snapshot seen = rule.snapshot();
    out.add(families::concurrent, seen.in_use);
    out.add(families::concurrency_limit, seen.limit);
    out.add(families::baseline, seen.baseline);
  }
};

template <>
struct metrics_of<throttle_rule> {
  static constexpr std::string_view label = "throttle";
  static constexpr std::array<decision, 1> usual{errc::throttled};

  static void read(const throttle_rule& rule, series_writer& out) {
    out.add(families::pass_rate, rule.snapshot().pass_rate);
  }
};

template <>
struct metrics_of<hedge_rule> {
  static constexpr std::string_view label = "hedge";
  static constexpr std::array<decision, 2> usual{event_kind::hedge_started, event_kind::hedge_refused};

  static void read(const hedge_rule& rule, series_writer& out) {
    out.add(families::hedge_delay, rule.snapshot().delay);
    read_budget(rule.budget(), out);
  }
};

template <>
struct metrics_of<failover_rule> {
  static constexpr std::string_view label = "failover";
  static constexpr std::array<decision, 5> usual{event_kind::failed_over, errc::circuit_open,
                                                 circuit_state::closed, circuit_state::open,
                                                 circuit_state::half_open};

  static void read(const failover_rule& rule, series_writer& out) {
    for (std::size_t index = 0; index != rule.count(); ++index)
      read_breaker(rule.breaker(index).snapshot(), out);
  }
};

template <class T>
struct metrics_of<cache_rule<T>> {
  static constexpr std::string_view label = "cache";
  static constexpr std::array<decision, 3> usual{event_kind::cache_hit, event_kind::cache_miss,
                                                 event_kind::stale_served};

  static void read(const cache_store& store, series_writer& out) {
    const cache_snapshot seen = store.snapshot();
    out.add(families::entries, seen.values);
    out.add(families::entry_limit, seen.max_entries);
    out.add(families::loads, seen.loads);
  }
};

/// All its keys count together. Its label gets "per_key_" in front.
template <class P>
struct metrics_of<keyed_rule<P>> {
  static constexpr std::string_view label = metrics_of<state_of<P>>::label;
  static constexpr auto usual = metrics_of<state_of<P>>::usual;
  static constexpr bool is_keyed = true;

  static void read(const keyed_rule<P>& rule, series_writer& out) {
    const per_key_snapshot seen = rule.snapshot();
    out.add(families::entries, seen.keys);
    out.add(families::entry_limit, seen.max_keys);
    out.add(families::held_back, seen.holding_back);
  }
};

/// A `metrics_of` with its type erased.
struct policy_kind {
  std::string_view label;
  bool is_keyed;
  std::span<const decision> usual;
  void (*read)(const void* state, series_writer& out);
};

template <class State>
void read_gauges(const void* state, series_writer& out) {
  metrics_of<State>::read(*static_cast<const State*>(state), out);
}

template <class State>
concept counts_keys_together = metrics_of<State>::is_keyed;

template <class State>
inline constexpr policy_kind kind_of{metrics_of<State>::label, counts_keys_together<State>,
                                     metrics_of<State>::usual, &read_gauges<State>};

}  // namespace seawall::detail
