// The way through a rate limiter. A call that must wait has booked its permit, so it needs no queue.
#pragma once

#include "seawall/algorithms/pacer.hpp"
#include "seawall/engine/call_machine.hpp"

namespace seawall::detail {

template <class Find>
struct rate_layer : pass_through {
  using memory = pacer::booking;

  static step enter(call_machine& call) { return call.may_start() ? book(call) : step::outward; }

  static step resume(call_machine& call, wake /*how*/) {
    if (!call.may_go_on()) {
      Find::of(call).cancel(call.remembered<memory>());
      return step::outward;
    }
    return Find::of(call).still_holds(lateness(call)) ? step::inward : book(call);
  }

 private:
  // A manual clock does not wait for the threads that it wakes, so what they then read is no pause.
  static duration lateness(const call_machine& call) noexcept {
    const bool can_be_late = call.env().time.is_real() || call.scope().is_async;
    return can_be_late ? until(call.wait_limit(), call.now()) : duration::zero();
  }

  static step book(call_machine& call) {
    const pacer::booking booked = Find::of(call).book(call.remaining());
    if (!booked.granted) {
      call.refuse({errc::rate_limited, booked.wait});
      return step::outward;
    }
    if (booked.wait == duration::zero()) return step::inward;
    call.remember(memory(booked));
    call.new_place(waiting_for::time);
    const step next = call.wait_until(after(call.now(), booked.wait));
    call.notify(event_kind::queued, booked.wait);
    return next;
  }
};

}  // namespace seawall::detail
