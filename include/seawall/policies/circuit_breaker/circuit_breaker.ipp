// What a breaker does seldom, and a call site need not hold.
#pragma once

#include "seawall/policies/circuit_breaker/circuit_breaker.hpp"

namespace seawall {
namespace detail {

SEAWALL_COLD_SOURCE breaker_rule::breaker_rule(const circuit_breaker_options& options,
                                               const std::shared_ptr<clock>& time)
    : machine_(options, clock_access::of(*time)), time_(time) {
  static_cast<void>(listener_.replace(listener_.room_for(options.on_transition), options.on_transition));
}

SEAWALL_COLD_SOURCE void breaker_rule::reconfigure(const circuit_breaker_options& options) {
  swappable_listener::discarded old;
  const std::lock_guard lock(reconfiguring_);
  swappable_listener::holder* const room = listener_.room_for(options.on_transition);
  machine_.reconfigure(options);
  old = listener_.replace(room, options.on_transition);
}

SEAWALL_COLD_SOURCE void breaker_rule::force(breaker_mode mode) noexcept {
  machine_.force(mode, reporter{this, nullptr});
}

SEAWALL_COLD_SOURCE void breaker_rule::hold_open(const frame& check) noexcept {
  holder_.set(process_id());
  machine_.hold_open(reporter{this, &check});
}

SEAWALL_COLD_SOURCE void breaker_rule::release_hold() noexcept {
  machine_.release_hold(reporter{this, nullptr});
}

SEAWALL_COLD_SOURCE void breaker_rule::close_since(std::uint64_t seen, const frame& check) noexcept {
  machine_.close_since(seen, reporter{this, &check});
}

SEAWALL_SOURCE void breaker_rule::record_quick_success(state_word closed, const environment& env,
                                                       const call_options* options) noexcept {
  if (!machine_.trips_after(closed, {})) [[likely]] {
    return;
  }
  trip_after_quick_success(closed, env, options);
}

SEAWALL_COLD_SOURCE void breaker_rule::trip_after_quick_success(state_word closed, const environment& env,
                                                                const call_options* options) noexcept {
  call_record succeeded;
  succeeded.attempts = 1;
  const frame call(env, succeeded, options);
  machine_.trip(closed, reporter{this, &call});
}

}  // namespace detail

SEAWALL_COLD_SOURCE detail::shared<detail::breaker_rule> circuit_breaker::make_rule(
    const circuit_breaker_options& options, const std::shared_ptr<clock>& time) {
  detail::check_not_null("circuit_breaker.clock", time != nullptr);
  return detail::share<detail::breaker_rule>(options, time);
}

}  // namespace seawall
