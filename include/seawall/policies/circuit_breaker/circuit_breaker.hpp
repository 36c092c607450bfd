// Circuit breaker: stops calling a dependency that keeps failing, and lets a few probes find out when it is
// back. Admitting, recording, rejecting and changing state take no lock and allocate nothing.
//
//     seawall::circuit_breaker breaker({.trip = seawall::consecutive_failures{5}, .open_for = 10s});
//     auto reads = seawall::pipeline_builder("reads").with(breaker).build();
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "seawall/core/policy.hpp"
#include "seawall/core/real_clock.hpp"
#include "seawall/engine/frame.hpp"
#include "seawall/engine/layer.hpp"
#include "seawall/policies/circuit_breaker/options.hpp"
#include "seawall/policies/circuit_breaker/state_machine.hpp"
#include "seawall/policies/circuit_breaker/swappable_listener.hpp"

namespace seawall {
namespace detail {

/// The state machine as a gate, with someone to tell about its transitions.
class breaker_rule {
 public:
  using options_type = circuit_breaker_options;

  static constexpr bool has_short_note = true;

  breaker_rule(const circuit_breaker_options& options, const std::shared_ptr<clock>& time);

  static void check(const circuit_breaker_options& options) { checked(options); }

  void reconfigure(const circuit_breaker_options& options);

  SEAWALL_INLINE admission<breaker_ticket> acquire(const context& ctx) noexcept {
    return admit(&static_cast<const frame&>(ctx));
  }

  SEAWALL_INLINE void complete(breaker_ticket ticket, verdict result, const context& ctx) noexcept {
    settle(ticket, result, &static_cast<const frame&>(ctx));
  }

  SEAWALL_INLINE bool quick_enter(const quick_call& /*call*/, quick_note& note) const noexcept {
    return machine_.admits_plainly(note);
  }

  SEAWALL_INLINE bool quick_leave(const quick_call& call, quick_note note) noexcept {
    if (!machine_.is_settled({note})) [[unlikely]] {
      if (!machine_.record_plain_success({note})) record_quick_success({note}, call.env, call.options);
    }
    return true;
  }

  [[nodiscard]] SEAWALL_INLINE rejection quick_refusal() const noexcept {
    const duration left = machine_.observes_only() ? duration::zero() : machine_.stays_open_for();
    return {left > duration::zero() ? errc::circuit_open : errc{}, left};
  }

  static breaker_ticket permit_for(quick_note note) noexcept { return {{note}, 0, 0}; }

  // `call` is the one that asks, or null for a permit taken by hand.
  SEAWALL_INLINE admission<breaker_ticket> admit(const frame* call) noexcept {
    const breaker_decision decision = machine_.admit(reporter{this, call});
    if (decision.admitted || lets_through(decision.ticket)) [[likely]] {
      return decision.ticket;
    }
    if (decision.retry_after == duration::zero()) release_inherited_hold();
    return rejection{errc::circuit_open, decision.retry_after};
  }

  SEAWALL_INLINE void settle(breaker_ticket ticket, verdict result, const frame* call) noexcept {
    machine_.complete(ticket, result, reporter{this, call});
  }

  void force(breaker_mode mode) noexcept;

  // For a health check. The listeners of `check` hear of the transition.
  void hold_open(const frame& check) noexcept;
  void release_hold() noexcept;
  void close_since(std::uint64_t seen, const frame& check) noexcept;
  [[nodiscard]] std::uint64_t current_generation() const noexcept { return machine_.current_generation(); }
  [[nodiscard]] const std::shared_ptr<clock>& time_source() const noexcept { return time_; }

  [[nodiscard]] circuit_breaker_snapshot snapshot() const noexcept { return machine_.snapshot(); }

  // Once its open time is over it would admit a probe. To keep it until one comes would be to keep it for
  // good.
  [[nodiscard]] bool holds_back() const noexcept {
    const circuit_breaker_snapshot seen = snapshot();
    return seen.forced || seen.unhealthy || seen.retry_after > duration::zero() || seen.probes > 0;
  }

 private:
  struct reporter {
    const breaker_rule* rule;
    const frame* call;

    SEAWALL_COLD void operator()(circuit_transition change) const {
      const uncancellable_thread meanwhile;
      rule->listener_.tell(change);
      if (call != nullptr) call->notify(event_kind::circuit_changed, {}, change, rule);
    }
  };

  void record_quick_success(state_word closed, const environment& env, const call_options* options) noexcept;

  void trip_after_quick_success(state_word closed, const environment& env,
                                const call_options* options) noexcept;

  // A forked child has no probes that could end its parent's hold.
  SEAWALL_COLD void release_inherited_hold() noexcept {
    if (holder_.get() != 0 && holder_.get() != process_id()) release_hold();
  }

  [[nodiscard]] SEAWALL_INLINE bool lets_through(breaker_ticket refused) const noexcept {
    return machine_.observes_only() && refused.state.mode() != breaker_mode::forced_open;
  }

  state_machine machine_;
  std::shared_ptr<clock> time_;
  swappable_listener listener_;
  setting<std::uint64_t> holder_;  // the process whose health check last held it open
  std::mutex reconfiguring_;
};

}  // namespace detail

/// Copies share one state, so one breaker can guard several pipelines. Thread-safe.
class circuit_breaker : public detail::policy_handle<detail::breaker_rule> {
 public:
  /// One admission, for code that cannot be wrapped in a call. It keeps the breaker alive. Dropping it
  /// without a verdict counts as `ignored`.
  class [[nodiscard]] permit {
   public:
    permit(permit&& other) noexcept = default;
    permit(const permit&) = delete;
    permit& operator=(const permit&) = delete;

    permit& operator=(permit&& other) noexcept {
      if (this == &other) return *this;
      complete(verdict::ignored());
      breaker_ = std::move(other.breaker_);
      admission_ = other.admission_;
      return *this;
    }

    ~permit() { complete(verdict::ignored()); }

    /// Whether the call may go ahead.
    explicit operator bool() const noexcept { return static_cast<bool>(admission_); }

    [[nodiscard]] std::optional<seawall::rejection> rejection() const noexcept {
      if (admission_) return std::nullopt;
      return admission_.rejection();
    }

    /// Only the first verdict counts.
    void complete(verdict result) noexcept {
      if (const auto breaker = std::move(breaker_)) breaker->settle(admission_.permit(), result, nullptr);
    }

   private:
    friend circuit_breaker;

    explicit permit(const detail::shared<detail::breaker_rule>& breaker) noexcept
        : admission_(breaker->admit(nullptr)),
          breaker_(admission_ ? breaker : detail::shared<detail::breaker_rule>()) {}

    admission<detail::breaker_ticket> admission_;
    detail::shared<detail::breaker_rule> breaker_;  // null unless a verdict is owed
  };

  explicit circuit_breaker(const circuit_breaker_options& options = {},
                           const std::shared_ptr<clock>& time = real_clock())
      : policy_handle(make_rule(options, time)) {}

  /// An open breaker stays open, past `open_for`, until a call comes to be its probe.
  [[nodiscard]] circuit_state state() const noexcept { return snapshot().state; }

  [[nodiscard]] circuit_breaker_snapshot snapshot() const noexcept { return rule().snapshot(); }

  permit try_acquire() const noexcept { return permit(owner()); }

  /// Replaces all options, `on_transition` too, and causes no transition: an open breaker stays open, for the
  /// new `open_for` from when it opened. The window is kept unless its kind or size changes. Bad options
  /// throw, and change nothing.
  void reconfigure(const circuit_breaker_options& options) const { rule().reconfigure(options); }

  /// Rejects every call until `reset` or `force_closed`.
  void force_open() const noexcept { rule().force(detail::breaker_mode::forced_open); }

  /// Admits every call, and counts none, until `reset` or `force_open`.
  void force_closed() const noexcept { rule().force(detail::breaker_mode::forced_closed); }

  /// Closes the breaker, empties its window, and lets it decide for itself again.
  void reset() const noexcept { rule().force(detail::breaker_mode::closed); }

 private:
  static detail::shared<detail::breaker_rule> make_rule(const circuit_breaker_options& options,
                                                        const std::shared_ptr<clock>& time);
};

}  // namespace seawall

#ifndef SEAWALL_SEPARATE_COMPILATION
#include "seawall/policies/circuit_breaker/circuit_breaker.ipp"
#endif
