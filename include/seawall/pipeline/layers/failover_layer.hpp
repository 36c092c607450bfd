// The way through a failover: one endpoint after another, each behind its breaker.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "seawall/pipeline/call_machine.hpp"
#include "seawall/pipeline/composites/failover.hpp"

namespace seawall::detail {

class failover_layer final : public layer {
 public:
  struct memory {
    breaker_ticket ticket;
    endpoint_note* note;  ///< that of a hedge outside, which a failover further in must not use
    std::uint16_t next;
    std::uint16_t untried;
    std::uint8_t outer_endpoint;
  };

  step enter(call_machine& call) const override {
    if (!may_start(call)) return step::outward;
    auto& rule = call.state<failover_rule>();
    endpoint_note* const note = std::exchange(call.last_endpoint, nullptr);
    const std::uint16_t first = claim_first(rule, note);
    call.remember(memory{{}, note, first, static_cast<std::uint16_t>(rule.count()), call.scope().endpoint});
    duration soonest{};
    if (admit_next(call, soonest, first)) return step::inward;
    call.refuse({errc::circuit_open, soonest});
    return go_out(call);
  }

  step leave(call_machine& call) const override {
    call_record& result = call.result;
    const std::uint8_t failed_at = call.scope().endpoint;
    breaker(call).settle(call.remembered<memory>().ticket, result.charge(), &call);
    // With no other endpoint to be had, the caller gets this one's result.
    duration soonest{};
    if (result.ok() || !failover_rule::may_move_on(call) || !admit_next(call, soonest)) return go_out(call);

    call.drop_value();  // it may hold a connection
    const std::uint8_t next = std::exchange(call.scope().endpoint, failed_at);
    call.notify(event_kind::failed_over);
    call.scope().endpoint = next;
    result.begin_again();
    return step::inward;
  }

 private:
  static breaker_rule& breaker(const call_machine& call) noexcept {
    return policy_access::rule(call.state<failover_rule>().breaker(call.endpoint()));
  }

  // Behind a thread pool, a hedge's branches may come here at once, and in any order.
  static std::uint16_t claim_first(failover_rule& rule, endpoint_note* note) noexcept {
    for (int slow = note == nullptr ? -1 : note->endpoint.load();;) {
      const auto first = static_cast<std::uint16_t>(rule.first_after(slow));
      if (note == nullptr || note->endpoint.compare_exchange_strong(slow, first)) return first;
    }
  }

  /// `soonest` becomes the least time that a refusing breaker has named. `claimed` has been noted already.
  static bool admit_next(call_machine& call, duration& soonest, int claimed = -1) noexcept {
    auto& tour = call.remembered<memory>();
    while (tour.untried != 0) {
      --tour.untried;
      call.scope().endpoint = static_cast<std::uint8_t>(tour.next);
      tour.next = static_cast<std::uint16_t>((tour.next + 1U) % call.state<failover_rule>().count());
      admission<breaker_ticket> answer = breaker(call).admit(&call);
      if (answer) {
        tour.ticket = answer.permit();
        if (tour.note != nullptr && call.scope().endpoint != claimed)
          tour.note->endpoint.store(call.scope().endpoint);
        return true;
      }
      const duration wait = answer.rejection().retry_after;
      if (wait != duration::zero() && (soonest == duration::zero() || wait < soonest)) soonest = wait;
    }
    return false;
  }

  static step go_out(call_machine& call) noexcept {
    call.scope().endpoint = call.remembered<memory>().outer_endpoint;
    call.last_endpoint = call.remembered<memory>().note;
    return step::outward;
  }
};

template <class R>
struct layer_for<failover_rule, R> : std::type_identity<failover_layer> {};

}  // namespace seawall::detail
