// The way through a failover: one endpoint after another, each behind its breaker. What the call has asked
// of them is in its notes, which it makes at its first failure unless a hedge or a pool has already.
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
    int attempts;  ///< made before it came to this endpoint
    endpoint_id outer;
    std::uint8_t visits;
    bool is_noted;  ///< the call had its notes by then
  };

  step enter(call_machine& call) const override {
    if (!may_start(call)) return step::outward;
    call.remember(memory{{}, 0, call.scope().endpoint, 0, false});
    duration soonest{};
    if (admit_next(call, soonest)) return step::inward;
    call.refuse({errc::circuit_open, soonest});
    return go_out(call);
  }

  step leave(call_machine& call) const override {
    call_record& result = call.result;
    const auto& visit = call.remembered<memory>();
    const endpoint_id here = call.scope().endpoint;
    breaker(call).settle(visit.ticket, was_outrun(call) ? verdict::transient() : result.charge(), &call);
    if (result.ok()) {
      if (has_attempted(call) && !result.from_fallback && !result.from_cache)
        call.notes()->endpoints.won(here, call.scope().attempt_began(), call.now());
      return go_out(call);
    }
    // The policies inside are the same for every endpoint.
    const bool is_refused = result.is_rejection() && is_local(result.code);
    if (is_refused || !note_failure(call) || !failover_rule::may_move_on(call)) return go_out(call);
    duration soonest{};
    if (visit.visits >= here.count || !admit_next(call, soonest)) return end_round(call);

    call.drop_value();  // it may hold a connection
    const endpoint_id next = std::exchange(call.scope().endpoint, here);
    call.notify(event_kind::failed_over);
    call.scope().endpoint = next;
    result.begin_again();
    return step::inward;
  }

 private:
  using reply = endpoint_notes::reply;

  static breaker_rule& breaker(const call_machine& call) noexcept {
    return policy_access::rule(call.state<failover_rule>().breaker(call.endpoint()));
  }

  /// Whether the call has made a timed attempt at this endpoint.
  static bool has_attempted(const call_machine& call) noexcept {
    const auto& visit = call.remembered<memory>();
    return visit.is_noted && call.result.attempts != visit.attempts &&
           call.scope().attempt_began() != untimed;
  }

  /// A hedge has cancelled the attempt. Unless that counted, an endpoint that hangs would never be found out.
  static bool was_outrun(const call_machine& call) noexcept {
    return call.result.code == errc::cancelled && has_attempted(call) &&
           call.notes()->endpoints.was_outrun(call.scope().endpoint, call.scope().attempt_began());
  }

  /// False if there is no memory for it.
  SEAWALL_COLD static bool note_failure(call_machine& call) {
    const endpoint_id here = call.scope().endpoint;
    const bool noted = !exception_from([&] {
      endpoint_notes& asked = call.scope().own_notes().endpoints;
      if (!call.remembered<memory>().is_noted) asked.was_taken(here);
      asked.hear(here, call.result.judgement(), call.now());
      if (call.result.code != errc::timed_out && !call.out_of_time()) asked.note(here, reply::given);
    });
    call.recall();
    return noted;
  }

  /// The caller gets the last endpoint's result. Whether and when to try again depends on them all.
  SEAWALL_COLD static step end_round(call_machine& call) noexcept {
    const time_point next = call.notes()->endpoints.next_chance(call.scope().endpoint);
    const verdict last = call.result.judgement();
    if (next != never) {
      const duration wait = until(call.now(), next);
      call.result.amend(last.may_repeat()
                            ? verdict_access::make(last.kind(), wait, verdict_access::facts(last))
                            : verdict::transient(wait));
    }
    return go_out(call);
  }

  /// `soonest` becomes the least time that a refusing breaker has named.
  static bool admit_next(call_machine& call, duration& soonest) noexcept {
    auto& rule = call.state<failover_rule>();
    auto& visit = call.remembered<memory>();
    const auto count = static_cast<std::uint8_t>(rule.count());
    const time_point now = call.notes() == nullptr ? untimed : call.now();
    bool even_if_silent = false;
    const auto admit = [&](std::size_t number) {
      call.scope().endpoint = {static_cast<std::uint16_t>(call.depth()), visit.outer.path(),
                               static_cast<std::uint8_t>(number), count};
      return (now == untimed || take(call, now, even_if_silent)) && ask_breaker(call, soonest);
    };
    // An endpoint that has left this call unanswered comes last.
    if (!rule.choose(count, visit.visits == 0, admit)) {
      even_if_silent = true;
      if (now == untimed || !rule.choose(count, false, admit)) return false;
    }
    visit.is_noted = now != untimed;
    visit.attempts = call.result.attempts;
    ++visit.visits;
    return true;
  }

  SEAWALL_COLD static bool take(call_machine& call, time_point now, bool even_if_silent) noexcept {
    bool taken = false;
    ignoring_exceptions(
        [&] { taken = call.notes()->endpoints.take(call.scope().endpoint, now, even_if_silent); });
    return taken;
  }

  static bool ask_breaker(call_machine& call, duration& soonest) noexcept {
    admission<breaker_ticket> answer = breaker(call).admit(&call);
    if (answer) {
      call.remembered<memory>().ticket = answer.permit();
      return true;
    }
    if (call_notes* const notes = call.notes()) notes->endpoints.note(call.scope().endpoint, reply::skipped);
    const duration wait = answer.rejection().retry_after;
    if (wait != duration::zero() && (soonest == duration::zero() || wait < soonest)) soonest = wait;
    return false;
  }

  static step go_out(call_machine& call) noexcept {
    call.scope().endpoint = call.remembered<memory>().outer;
    return step::outward;
  }
};

template <class R>
struct layer_for<failover_rule, R> : std::type_identity<failover_layer> {};

}  // namespace seawall::detail
