// Failover: several endpoints or channels, each with a breaker of its own. A call goes to the first whose
// breaker admits it, and if it fails there, at once to the next. The operation reads `ctx.endpoint()`.
//
//     auto reads = seawall::pipeline_builder("reads").failover({.endpoints = 3}).build();
//     reads.call([&](seawall::context& ctx) { return replicas[ctx.endpoint()].get("ACME"); });
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "seawall/core/frame.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/policies/circuit_breaker.hpp"

namespace seawall {

struct failover_options {
  /// At most 255.
  int endpoints = 2;

  /// For the breaker of each.
  circuit_breaker_options circuit_breaker{};

  /// Calls start at each endpoint in turn, and not all at the first.
  bool round_robin = false;
};

struct failover_snapshot {
  int endpoints = 0;
  int open = 0;  ///< those whose breaker is not closed
};

namespace detail {

class failover_rule {
 public:
  failover_rule(const failover_options& options, const std::shared_ptr<clock>& time)
      : count_(checked_count(options)), round_robin_(options.round_robin), breakers_(count_) {
    for (std::size_t index = 0; index != count_; ++index)
      breakers_[index].emplace(options.circuit_breaker, time);
  }

  [[nodiscard]] std::size_t count() const noexcept { return count_; }
  [[nodiscard]] const circuit_breaker& breaker(std::size_t index) const noexcept { return *breakers_[index]; }

  /// `slow` is the endpoint that a hedge wants to get away from, or negative.
  [[nodiscard]] std::size_t first_after(int slow) noexcept {
    if (slow >= 0) return (static_cast<std::size_t>(slow) + 1) % count_;
    return round_robin_ ? turn_.fetch_add(1, relaxed) % count_ : 0;
  }

  /// Whether another endpoint may be given a call that has not succeeded at one.
  static bool may_move_on(const frame& call) noexcept {
    const call_record& result = call.result;
    if (result.judged == verdict_kind::ignored || call.cancelled() || call.out_of_time()) return false;
    // The policies inside are the same for every endpoint.
    if (result.is_rejection() && is_local(result.code)) return false;
    return !result.maybe_applied || call.scope().repeatable();
  }

  [[nodiscard]] failover_snapshot snapshot() const noexcept {
    failover_snapshot seen{static_cast<int>(count_)};
    for (std::size_t index = 0; index != count_; ++index) {
      if (breaker(index).state() != circuit_state::closed) ++seen.open;
    }
    return seen;
  }

 private:
  static std::size_t checked_count(const failover_options& options) {
    check_between("failover.endpoints", options.endpoints, 1, 255);
    return static_cast<std::size_t>(options.endpoints);
  }

  const std::size_t count_;
  const bool round_robin_;
  const heap_array<std::optional<circuit_breaker>> breakers_;
  atomic<std::size_t> turn_{0};
};

}  // namespace detail

/// Copies share the breakers. Thread-safe.
class failover : public detail::policy_handle<detail::failover_rule> {
 public:
  explicit failover(const failover_options& options = {}, const std::shared_ptr<clock>& time = real_clock())
      : policy_handle(detail::share<detail::failover_rule>(options, time)) {}

  /// An endpoint's breaker: to look at, to force, or for a health check.
  [[nodiscard]] circuit_breaker breaker(int endpoint) const {
    detail::check_between("failover's endpoint", endpoint, 0, static_cast<int>(rule().count()) - 1);
    return rule().breaker(static_cast<std::size_t>(endpoint));
  }

  [[nodiscard]] failover_snapshot snapshot() const noexcept { return rule().snapshot(); }
};

}  // namespace seawall
