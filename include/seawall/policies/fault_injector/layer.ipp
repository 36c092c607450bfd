// The way through a fault injector. A fault that ends the call here is an attempt like any other: it is
// counted, classified and reported by the same steps, so the policies outside cannot tell the difference.
#pragma once

#include "seawall/engine/call_steps.hpp"
#include "seawall/policies/fault_injector/fault_injector.hpp"

namespace seawall::detail {

SEAWALL_COLD step end_as(fault::ending end, call_machine& call, fault_layer::result_giver give_result) {
  if (end == fault::ending::none) return step::inward;
  count_attempt(call);
  call.notify(event_kind::fault_injected);
  const std::exception_ptr error = end == fault::ending::error ? call.state<fault_source>().error()
                                                               : exception_from([&] { give_result(call); });
  if (error) {
    attempt_threw(call, error);
  } else if (end == fault::ending::error) {
    end_attempt(call, verdict::transient(), errc::dropped);  // this build has no exceptions
  } else {
    call.end_attempt_with_value();
  }
  return step::outward;
}

SEAWALL_SOURCE step fault_layer::enter(call_machine& call, result_giver give_result) {
  auto& source = call.state<fault_source>();
  if (!source.is_enabled()) return step::inward;
  if (!call.may_start()) return step::outward;
  const fault drawn = source.draw(call.env());
  time_attempt(call);
  if (drawn.latency == duration::zero()) return end_as(drawn.end, call, give_result);
  call.remember(memory(drawn));
  waiter& place = call.new_place(waiting_for::time);
  if (drawn.latency >= fault::hang && !source.join_hang(place)) return resume(call, give_result);
  const step next = call.wait_until(smaller(after(call.now(), drawn.latency), call.deadline()));
  call.notify(event_kind::fault_injected, drawn.latency);
  return next;
}

SEAWALL_COLD_SOURCE step fault_layer::resume(call_machine& call, result_giver give_result) {
  if (!call.cancelled() && !call.out_of_time()) {
    const fault::ending end = call.remembered<memory>().end;
    call.attempt_is_timed = end == fault::ending::none;  // the latency is part of it
    return end_as(end, call, give_result);
  }
  // As an attempt that has heeded its stop token.
  count_attempt(call);
  end_attempt(call, verdict::transient());
  if (!call.result.is_rejection()) call.time_out();
  return step::outward;
}

}  // namespace seawall::detail
