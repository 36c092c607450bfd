// The way through a bulkhead: a gate where a refused call may wait for its turn.
#pragma once

#include <string_view>

#include "seawall/engine/gate_layer.hpp"

namespace seawall::detail {

enum class queueing { admitted, queued, full };

template <class G, class Find>
class queueing_layer : public gate_layer<G, Find> {
  using base = gate_layer<G, Find>;

 public:
  /// While it waits. A permit is empty.
  struct memory {
    bool is_endless;
  };

  static step enter(call_machine& call) {
    return base::acquire(call, [&](rejection why) {
      return Find::of(call).max_wait() == duration::zero() ? base::refuse(call, why) : queue_up(call);
    });
  }

  static bool withdraw(call_machine& call) noexcept { return Find::of(call).withdraw(call.place()); }

  SEAWALL_NOINLINE static step resume(call_machine& call, wake how) {
    if (call.remembered<memory>().is_endless) Find::of(call).unblock(holders_above{call});
    const bool goes_on = call.may_go_on();
    if (goes_on && how == wake::granted) {
      call.remember(permit_of<G>{});
      return step::inward;
    }
    if (how != wake::withdrawn) Find::of(call).complete({}, verdict::ignored(), call);
    return goes_on ? base::refuse(call, {errc::bulkhead_full}) : step::outward;
  }

 private:
  /// The ancestors that hold a permit of this gate. Only a blocking call points to any, and only for such a
  /// call is it certain that they wait.
  struct holders_above {
    template <class Visit>
    void operator()(Visit visit) const {
      const void* const state = call.parts().stack.states[call.depth()].get();
      const bool is_per_key = state != &Find::of(call);
      for (const call_scope* above = call.scope().parent; above != nullptr; above = above->parent) {
        const std::string_view key = above->options == nullptr ? std::string_view() : above->options->key;
        const bool has_passed = &above->env == &call.env() || above->env.was_built_with(state);
        if (has_passed && (!is_per_key || key == call.key())) visit(above);
      }
    }

    const call_machine& call;
  };

  SEAWALL_COLD static step queue_up(call_machine& call) {
    G& policy = Find::of(call);
    const time_point limit = smaller(after(call.now(), policy.max_wait()), call.deadline());
    call.remember(memory{limit == never});
    if (limit == never && !policy.block(holders_above{call})) return resume(call, wake::withdrawn);
    const queueing entry = policy.enqueue(call.new_place(waiting_for::time));
    if (entry != queueing::queued)
      return resume(call, entry == queueing::admitted ? wake::granted : wake::withdrawn);
    const step next = call.wait_until(limit);
    call.notify(event_kind::queued);
    return next;
  }
};

}  // namespace seawall::detail
