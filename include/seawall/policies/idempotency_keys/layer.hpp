// Inside this layer a call has a copy of its options, with a key. Branches and pool jobs inherit from that.
#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "seawall/engine/call_machine.hpp"
#include "seawall/policies/idempotency_keys/idempotency_keys.hpp"

namespace seawall::detail {

class idempotency_key_layer final : public layer {
  struct keyed_call {
    const call_options* given;
    call_options options;
  };

 public:
  using memory = std::unique_ptr<keyed_call>;  ///< null if the call came with a key

  step enter(call_machine& call) const override {
    const call_options* const given = call.scope().options;
    memory keyed;
    if (idempotency_key_rule::is_needed(given)) {
      if (const std::exception_ptr error = exception_from([&] { keyed = with_new_key(given); })) {
        callers_code_threw(call, error);
        return step::outward;
      }
      call.scope().options = &keyed->options;
    }
    call.remember(std::move(keyed));
    return step::inward;
  }

  void adopt(call_machine& call, quick_note /*note*/) const noexcept override { call.remember(memory()); }

  step leave(call_machine& call) const override {
    if (const memory keyed = std::move(call.remembered<memory>())) call.scope().options = keyed->given;
    return step::outward;
  }

 private:
  static memory with_new_key(const call_options* given) {
    memory keyed(new keyed_call{given, given == nullptr ? call_options() : *given});
    keyed->options.idempotency_key = new_idempotency_key();
    return keyed;
  }
};

template <class R>
struct layer_for<idempotency_key_rule, R> : std::type_identity<idempotency_key_layer> {};

}  // namespace seawall::detail
