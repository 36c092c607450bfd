// The way through any gate, built in or a user's.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "seawall/core/gate.hpp"
#include "seawall/engine/call_machine.hpp"

namespace seawall::detail {

template <gate G, class Rule = in_slot<G>>
class gate_layer : public layer {
 public:
  using permit = permit_of<G>;
  using memory = permit;

  step enter(call_machine& call) const override {
    if (!may_start(call)) return step::outward;
    const auto ask = [&]() SEAWALL_INLINE_LAMBDA {
      admission<permit> answer = Rule::of(call).acquire(static_cast<const context&>(call));
      if (!answer) return refused(call, answer.rejection());
      call.remember(std::move(answer.permit()));
      return step::inward;
    };
    return try_or_handle(ask, [&] {
      callers_code_threw(call, caught());
      return step::outward;
    });
  }

  step leave(call_machine& call) const override {
    auto& held = call.remembered<permit>();
    const verdict charge = call.result.charge();
    ignoring_exceptions(
        [&] { Rule::of(call).complete(std::move(held), charge, static_cast<const context&>(call)); });
    std::destroy_at(std::addressof(held));  // NOLINT(bugprone-use-after-move): to be destroyed all the same
    return step::outward;
  }

  void adopt(call_machine& call, [[maybe_unused]] quick_note note) const noexcept override {
    if constexpr (quick_rule<G>) call.remember(G::permit_for(note));
  }

 protected:
  virtual step refused(call_machine& call, rejection why) const {
    call.refuse(why);
    return step::outward;
  }
};

/// A refused call may wait for its turn.
template <queueing_gate G, class Rule = in_slot<G>>
class queueing_layer final : public gate_layer<G, Rule> {
 public:
  /// While it waits. The permits of such a gate are empty.
  struct memory {
    duration retry_after;
    errc code;
    bool is_endless;
  };

  bool withdraw(call_machine& call) const noexcept override { return Rule::of(call).withdraw(call.place()); }

  step resume(call_machine& call, wake how) const override {
    const memory waited = call.remembered<memory>();
    if (waited.is_endless) Rule::of(call).unblock(holders_above{call});
    if (call.may_go_on()) {
      if (how == wake::granted) {
        call.remember(permit_of<G>{});
        return step::inward;
      }
      give_back(call, how);
      call.refuse({waited.code, waited.retry_after});
    } else {
      give_back(call, how);
    }
    return step::outward;
  }

 private:
  /// The ancestors that hold a permit of this gate. Only a blocking call points to any, and only for such a
  /// call is it certain that they wait.
  struct holders_above {
    template <class Visit>
    void operator()(Visit visit) const {
      const void* const state = call.parts().shared.slots[call.depth()].get();
      const bool is_per_key = state != &Rule::of(call);
      for (const call_scope* above = call.scope().parent; above != nullptr; above = above->parent) {
        const std::string_view key = above->options == nullptr ? std::string_view() : above->options->key;
        const bool has_passed = &above->env == &call.env() || above->env.was_built_with(state);
        if (has_passed && (!is_per_key || key == call.key())) visit(above);
      }
    }

    const call_machine& call;
  };

  step refused(call_machine& call, rejection why) const override {
    G& policy = Rule::of(call);
    if (policy.max_wait() == duration::zero()) return gate_layer<G, Rule>::refused(call, why);
    const time_point limit = smaller(after(call.now(), policy.max_wait()), call.deadline());
    call.remember(memory{why.retry_after, why.code, limit == never});
    if (limit == never && !policy.block(holders_above{call})) return resume(call, wake::withdrawn);
    const queueing entry = policy.enqueue(call.new_place(waiting_for::time));
    if (entry != queueing::queued) {
      return resume(call, entry == queueing::admitted ? wake::granted : wake::withdrawn);
    }
    const step next = call.wait_until(limit);
    call.notify(event_kind::queued);
    return next;
  }

  static void give_back(call_machine& call, wake how) noexcept {
    if (how != wake::withdrawn) Rule::of(call).complete({}, verdict::ignored(), call);
  }
};

template <gate G, class R>
struct layer_for<G, R> : std::type_identity<gate_layer<G>> {};

template <queueing_gate G, class R>
struct layer_for<G, R> : std::type_identity<queueing_layer<G>> {};

}  // namespace seawall::detail
