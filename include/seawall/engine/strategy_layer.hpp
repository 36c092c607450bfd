// Retry, timeouts and fallback as layers. The rules are in policies/; these only give them the call.
#pragma once

#include <exception>
#include <optional>

#include "seawall/engine/call_machine.hpp"
#include "seawall/policies/adaptive_timeout/adaptive_timeout.hpp"
#include "seawall/policies/classifier/classifier.hpp"
#include "seawall/policies/fallback/fallback.hpp"
#include "seawall/policies/retry/retry.hpp"
#include "seawall/policies/timeout/timeout.hpp"

namespace seawall::detail {

struct passive_layer final : layer {};

/// `budget` may be null. A call that a policy outside is repeating has earned already.
inline void earn(call_machine& call, budget_rule* budget) noexcept {
  if (budget != nullptr && !call.is_repeating) budget->earn_once(call.earned());
}

struct retry_layer final : layer {
  using memory = retry_rule::cursor;

  step enter(call_machine& call) const override {
    earn(call, call.state<retry_rule>().budget());
    call.remember(memory{.give_up_at = call.state<retry_rule>().begin(call.env())});
    return step::inward;
  }

  void adopt(call_machine& call, quick_note note) const noexcept override {
    if (const budget_rule* const budget = call.state<retry_rule>().budget()) call.earned() = budget;
    call.remember(memory{.give_up_at = time_in(note)});
  }

  step leave(call_machine& call) const override {
    if (call.result.ok()) return step::outward;
    const std::optional<time_point> start = call.state<retry_rule>().plan(call.remembered<memory>(), call);
    if (!start) return step::outward;
    if (call.now() >= *start) return resume(call, wake::withdrawn);
    call.new_place(waiting_for::time);
    return call.wait_until(*start);
  }

  step resume(call_machine& call, wake /*how*/) const override {
    return retry_rule::resume(call) ? step::inward : step::outward;
  }
};

struct timeout_layer final : layer {
  using memory = timeout_rule::scope;

  step enter(call_machine& call) const override {
    adopt(call, to_note(call.state<timeout_rule>().deadline_from_now(call.env())));
    return step::inward;
  }

  void adopt(call_machine& call, quick_note note) const noexcept override {
    call.remember(call.state<timeout_rule>().enter(call, time_in(note)));
  }

  step leave(call_machine& call) const override {
    call.state<timeout_rule>().leave(call.remembered<memory>(), call);
    return step::outward;
  }
};

struct adaptive_timeout_layer final : layer {
  using memory = adaptive_timeout_rule::scope;

  step enter(call_machine& call) const override {
    call.remember(call.state<adaptive_timeout_rule>().enter(call));
    return step::inward;
  }

  void adopt(call_machine& call, quick_note note) const noexcept override {
    call.remember(call.state<adaptive_timeout_rule>().adopt(call, note));
  }

  step leave(call_machine& call) const override {
    call.state<adaptive_timeout_rule>().leave(call.remembered<memory>(), call);
    return step::outward;
  }
};

/// A substitute is judged like any value. If it fails too, the dependency is no more to blame than it was.
SEAWALL_COLD void judge_substitute(call_machine& call) {
  constexpr unsigned whose_fault = fact::blame | fact::local;
  call_record& record = call.result;
  const unsigned cause = record.facts & whose_fault;
  if (const std::exception_ptr mistake = exception_from([&] { record.judge(call.classify()); })) {
    return callers_code_threw(call, mistake);
  }
  if (!record.ok()) record.amend(amended(record.judgement(), cause, whose_fault));
}

template <class F, class R>
struct fallback_layer final : layer {
  step leave(call_machine& call) const override {
    if (!call.result.ok() && call.state<fallback_rule<F>>().answer(call, call.outcome_as<R>())) {
      judge_substitute(call);
    }
    return step::outward;
  }
};

template <class R>
struct layer_for<retry_rule, R> : std::type_identity<retry_layer> {};

template <class R>
struct layer_for<timeout_rule, R> : std::type_identity<timeout_layer> {};

template <class R>
struct layer_for<adaptive_timeout_rule, R> : std::type_identity<adaptive_timeout_layer> {};

template <class F, class R>
struct layer_for<fallback_rule<F>, R> : std::type_identity<fallback_layer<F, R>> {};

template <class F, class R>
inline constexpr misuse misuse_of<fallback_rule<F>, R> =
    fallback_rule<F>::template answers<R> ? misuse::none : misuse::fallback;

template <class F, class R>
struct layer_for<classifier_rule<F>, R> : std::type_identity<passive_layer> {};

}  // namespace seawall::detail
