// The way through a per-key table: the key's entry is pinned, and its policy's own layer does the rest.
#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <type_traits>

#include "seawall/engine/gate_layer.hpp"
#include "seawall/policies/per_key/per_key.hpp"
#include "seawall/policies/rate_limiter/layer.hpp"

namespace seawall::detail {

template <class State, class Rule>
struct layer_with : std::type_identity<gate_layer<State, Rule>> {};

template <queueing_gate State, class Rule>
struct layer_with<State, Rule> : std::type_identity<queueing_layer<State, Rule>> {};

template <class Rule>
struct layer_with<rate_rule, Rule> : std::type_identity<rate_layer<Rule>> {};

template <class P>
class keyed_layer final : public layer {
  using table = keyed_rule<P>;

  struct pinned_rule {
    static state_of<P>& of(const call_machine& call) noexcept {
      return call.state<table>().rule(entry(call));
    }
  };

  using inner = typename layer_with<state_of<P>, pinned_rule>::type;

 public:
  struct memory {
    alignas(typename inner::memory) std::array<std::byte, sizeof(typename inner::memory)> of_inner;
    typename table::index entry;
  };

  step enter(call_machine& call) const override {
    if (!may_start(call)) return step::outward;
    typename table::index found = 0;
    if (call.key().size() > longest_key) {
      call.refuse({errc::key_too_long});
    } else if (const auto error = exception_from([&] { found = call.state<table>().pin(call.key()); })) {
      callers_code_threw(call, error);
    } else if (found == 0) {
      call.refuse({errc::table_full});
    } else {
      remember(call, found);
      return unpin_if_out(call, layer_instance<inner>.enter(call));
    }
    return step::outward;
  }

  void adopt(call_machine& call, quick_note note) const noexcept override {
    remember(call, table::entry_in(note));
    layer_instance<inner>.adopt(call, note - table::entry_in(note));
  }

  step leave(call_machine& call) const override {
    return unpin_if_out(call, layer_instance<inner>.leave(call));
  }

  bool withdraw(call_machine& call) const noexcept override { return layer_instance<inner>.withdraw(call); }

  step resume(call_machine& call, wake how) const override {
    return unpin_if_out(call, layer_instance<inner>.resume(call, how));
  }

 private:
  // The inner layer has the start of the cell.
  static void remember(call_machine& call, typename table::index found) noexcept {
    call.remember(typename table::index{found}, offsetof(memory, entry));
  }

  static typename table::index entry(const call_machine& call) noexcept {
    return call.remembered<typename table::index>(offsetof(memory, entry));
  }

  static step unpin_if_out(call_machine& call, step next) noexcept {
    if (next == step::outward) call.state<table>().unpin(entry(call));
    return next;
  }
};

template <class P, class R>
struct layer_for<keyed_rule<P>, R> : std::type_identity<keyed_layer<P>> {};

}  // namespace seawall::detail
