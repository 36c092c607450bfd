// The way through any gate, built in or a user's.
#pragma once

#include <memory>
#include <new>
#include <utility>

#include "seawall/core/gate.hpp"
#include "seawall/engine/call_machine.hpp"

namespace seawall::detail {

template <class G, class Find = in_stack<G>>
struct gate_layer : pass_through {
  using memory = permit_of<G>;

  static constexpr bool asks_quickly = !quick_rule<G>;

  static step enter(call_machine& call) {
    return acquire(call, [&](rejection why) { return refuse(call, why); });
  }

  static step leave(call_machine& call) {
    complete(Find::of(call), call.memory(), call.result.charge(), call);
    return step::outward;
  }

  static void adopt([[maybe_unused]] call_machine& call, [[maybe_unused]] quick_note note) noexcept {
    if constexpr (quick_rule<G>) call.remember(G::permit_for(note));
  }

  static step obey(call_machine& call, const users_answer& answer) {
    return refuse(call, {answer.made.code, answer.made.wait});
  }

  SEAWALL_INLINE static bool quick_enter(G& policy, const context& ctx, void* room, users_answer& answer) {
    admission<memory> given = policy.acquire(ctx);
    if (!given) {
      answer.made = decision_access::parts(decision::refuse(given.rejection()));
      return false;
    }
    ::new (room) memory(std::move(given.permit()));
    return true;
  }

  SEAWALL_INLINE static bool quick_leave(G& policy, const context& ctx, void* room, any_outcome& /*result*/,
                                         users_answer& /*answer*/) {
    complete(policy, room, verdict::success(), ctx);
    return true;
  }

 protected:
  template <class Refused>
  SEAWALL_INLINE static step acquire(call_machine& call, Refused refused) {
    step next = step::outward;
    const auto ask = [&]() SEAWALL_INLINE_LAMBDA {
      admission<memory> given = Find::of(call).acquire(static_cast<const context&>(call));
      if (given) call.remember(std::move(given.permit()));
      next = given ? step::inward : refused(given.rejection());
    };
    if (call.may_start()) call.guarded(ask);
    return next;
  }

  static step refuse(call_machine& call, rejection why) {
    call.refuse(why);
    return step::outward;
  }

 private:
  SEAWALL_INLINE static void complete(G& policy, void* room, verdict charge, const context& ctx) {
    const memory_guard<memory> held{std::launder(static_cast<memory*>(room))};
    ignoring_exceptions([&] { policy.complete(std::move(*held.target), charge, ctx); });
  }
};

}  // namespace seawall::detail
