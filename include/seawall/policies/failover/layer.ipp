// The way through a failover: one endpoint after another, each behind its breaker. What the call has asked
// of them is in its notes, which it makes at its first failure unless a hedge or a pool has already.
#pragma once

#include "seawall/core/call_notes.hpp"
#include "seawall/policies/failover/failover.hpp"

namespace seawall::detail {

class failover_steps {
 public:
  using memory = failover_layer::memory;

  static step enter(call_machine& call) {
    if (!call.may_start()) return step::outward;
    auto& rule = call.state<failover_rule>();
    const std::size_t count = rule.count();
    const std::size_t first = rule.first(count);
    call.remember(memory{{}, 0, call.scope().endpoint, 0, false});
    search ask{.count = count};
    if (admit(call, first, ask) || admit_another(call, ask, first)) return step::inward;
    call.refuse({errc::circuit_open, ask.soonest});
    return go_out(call);
  }

  static step leave(call_machine& call) {
    const call_record& result = call.result;
    const auto& visit = call.remembered<memory>();
    if (!result.ok()) return leave_after_failure(call);
    breaker(call).settle(visit.ticket, verdict::success(), &call);
    if (has_attempted(call) && !result.from_fallback && !result.from_cache)
      call.notes()->endpoints.won(call.scope().endpoint, call.scope().attempt_began(), call.now());
    return go_out(call);
  }

 private:
  using reply = endpoint_notes::reply;

  /// One search for an endpoint.
  struct search {
    std::size_t count;
    bool even_if_silent = false;
    duration soonest{};  ///< the least time that a refusing breaker has named
  };

  SEAWALL_INLINE static breaker_rule& breaker(const call_machine& call) noexcept {
    return policy_access::rule(call.state<failover_rule>().breaker(call.endpoint()));
  }

  SEAWALL_COLD static step leave_after_failure(call_machine& call) {
    call_record& result = call.result;
    const auto& visit = call.remembered<memory>();
    const endpoint_id here = call.scope().endpoint;
    breaker(call).settle(visit.ticket, was_outrun(call) ? verdict::transient() : result.charge(), &call);
    // The policies inside are the same for every endpoint.
    const bool is_refused = result.is_rejection() && is_local(result.code);
    if (is_refused || !note_failure(call) || !failover_rule::may_move_on(call)) return go_out(call);
    search ask{.count = call.state<failover_rule>().count()};
    if (visit.visits >= here.count || !admit_another(call, ask, here.number)) return end_round(call);

    call.drop_value();  // it may hold a connection
    const endpoint_id next = std::exchange(call.scope().endpoint, here);
    call.notify(event_kind::failed_over);
    call.scope().endpoint = next;
    result.begin_again();
    return step::inward;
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

  /// Any but `tried`, if it can. An endpoint that has left this call unanswered comes last.
  SEAWALL_COLD static bool admit_another(call_machine& call, search& ask, std::size_t tried) noexcept {
    const auto admits = [&](std::size_t number) {
      return (number != tried || ask.even_if_silent) && admit(call, number, ask);
    };
    if (call.state<failover_rule>().find_another(ask.count, admits)) return true;
    ask.even_if_silent = true;
    return call.notes() != nullptr && call.state<failover_rule>().find_another(ask.count, admits);
  }

  SEAWALL_INLINE static bool admit(call_machine& call, std::size_t number, search& ask) noexcept {
    auto& visit = call.remembered<memory>();
    call.scope().endpoint = {static_cast<std::uint16_t>(call.depth()), visit.outer.path(),
                             static_cast<std::uint8_t>(number), static_cast<std::uint8_t>(ask.count)};
    visit.is_noted = call.notes() != nullptr;
    if (visit.is_noted && !take(call, ask)) return false;
    admission<breaker_ticket> answer = breaker(call).admit(&call);
    if (!answer) {
      skip(call, answer.rejection().retry_after, ask);
      return false;
    }
    visit.ticket = answer.permit();
    visit.attempts = call.result.attempts;
    ++visit.visits;
    return true;
  }

  SEAWALL_COLD static bool take(call_machine& call, const search& ask) noexcept {
    bool taken = false;
    ignoring_exceptions(
        [&] { taken = call.notes()->endpoints.take(call.scope().endpoint, call.now(), ask.even_if_silent); });
    return taken;
  }

  SEAWALL_COLD static void skip(call_machine& call, duration open_for, search& ask) noexcept {
    if (call_notes* const notes = call.notes()) notes->endpoints.note(call.scope().endpoint, reply::skipped);
    if (open_for != duration::zero() && (ask.soonest == duration::zero() || open_for < ask.soonest))
      ask.soonest = open_for;
  }

  static step go_out(call_machine& call) noexcept {
    call.scope().endpoint = call.remembered<memory>().outer;
    return step::outward;
  }
};

SEAWALL_SOURCE step failover_layer::enter(call_machine& call) {
  return failover_steps::enter(call);
}

SEAWALL_SOURCE step failover_layer::leave(call_machine& call) {
  return failover_steps::leave(call);
}

}  // namespace seawall::detail
