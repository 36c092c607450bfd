// How a blocking call starts. Most calls are admitted everywhere and succeed at the first attempt, and such a
// call needs no machine, no frame and no outcome. So it is tried in straight-line code at the call site, with
// one word of notes for each layer. At the first thing that is not healthy, a call machine adopts those notes
// and carries on from that point: nothing is done twice.
//
// Whatever the cold exits take by address is a copy, made field by field. The originals stay in registers.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "seawall/core/operation.hpp"
#include "seawall/engine/blocking_call.hpp"
#include "seawall/engine/plan.hpp"

namespace seawall::detail {

SEAWALL_NOINLINE void announce_quick_success(const environment& env, const call_options* options) {
  event happened{.kind = event_kind::call_succeeded, .attempt = 1};
  notify_listeners(env, happened, options);
}

template <quick_refuser Rule>
SEAWALL_NOINLINE rejection ask_refusal(const Rule& rule) noexcept {
  return rule.quick_refusal();
}

template <class R, class... States>
class quick_path {
  static constexpr std::size_t count = sizeof...(States);
  static constexpr std::make_index_sequence<count> each_layer{};
  using body = pipeline_body<count>;
  using position = quick_position<count>;
  using outermost = std::tuple_element_t<0, std::tuple<States..., void>>;
  using machine = handover<R, States...>;

 public:
  /// `Result` is `R` or `outcome<R>`. `Options` is `const call_options*`, or `std::nullptr_t`.
  template <class Result, class F, class Options>
  SEAWALL_INLINE static Result run(const body& policies, F& callable, Options options) {
    if constexpr (!(quick_rule<States> && ...)) {
      return machine::template run<Result>(policies, ref_to(callable), options, position{}, nullptr);
    } else if constexpr (std::invocable<F&, context&> || !std::is_null_pointer_v<Options>) {
      plain_context ctx(*policies.env, options);
      return try_quickly<Result>(policies, callable, options, &ctx);
    } else {
      return try_quickly<Result>(policies, callable, options, nullptr);
    }
  }

 private:
  template <class Result, class F, class Options, class Context>
  SEAWALL_INLINE static Result try_quickly(const body& policies, F& callable, Options options, Context ctx) {
    call_scope* scope = nullptr;
    if constexpr (!std::is_null_pointer_v<Context>) scope = &scope_of(*ctx);
    quick_call call{*policies.env, never, options};
    position at{};
    if (!is_live(scope, options) || !enter(policies, call, at, each_layer)) [[unlikely]] {
      // Shedding load should cost next to nothing. A refusal by the outermost policy concerns no other, so
      // unless a listener or the caller's options have a say, it is the whole outcome.
      if constexpr (quick_refuser<outermost> && !std::is_same_v<Result, R>) {
        if (at.depth == 0 && options == nullptr && !policies.listening) {
          const rejection why = ask_refusal(rule<0>(policies));
          if (why.code != errc{}) return outcome_access::refused<R>(why);
        }
      }
      return machine::template run<Result>(policies, ref_to(callable), options, copy(at, each_layer),
                                           nullptr);
    }

    if (scope != nullptr) begin_attempt(*scope, call);
    std::optional<value_box<R>> value;
    caught_exception thrown;
    attempt_stage stage = attempt_stage::operation_threw;
    verdict judged = verdict::success();
    const auto attempt = [&]() SEAWALL_INLINE_LAMBDA {
      auto make = [&]() SEAWALL_INLINE_LAMBDA -> R { return invoke_with(callable, ctx); };
      value.emplace(std::in_place, make);
      stage = attempt_stage::classifier_threw;
      const auto state_at = [&](std::size_t index) { return policies.states[index]; };
      judged = scope != nullptr && scope->reported ? *scope->reported
                                                   : planner<R, States...>::judge(*value, state_at);
      stage = attempt_stage::judged;
      return judged.is_success();
    };
    const auto keep_exception = [&]() SEAWALL_INLINE_LAMBDA {
      if (!thrown.capture()) machine::unwind(policies, copy(at, each_layer));
      return false;
    };

    if (try_or_handle(attempt, keep_exception) && ends_quietly(scope, options) &&
        leave(policies, call, at, each_layer)) [[likely]] {
      if (policies.listening) [[unlikely]] {
        announce_quick_success(*policies.env, options);
      }
      return deliver<Result>(*value);
    }
    const verdict same =
        verdict_access::make(judged.kind(), judged.retry_after(), verdict_access::facts(judged));
    auto&& passed = pass_on(value);
    const first_attempt<R> made{{stage, same, &thrown, scope}, passed};
    return machine::template run<Result>(policies, ref_to(callable), options, copy(at, each_layer), &made);
  }

  template <class F>
  SEAWALL_INLINE static operation_ref<R> ref_to(F& callable) noexcept {
    if constexpr (std::is_same_v<F, operation_ref<R>>) {
      return callable;
    } else {
      return operation_ref<R>(std::addressof(callable), std::bool_constant<has_pool<States...>>());
    }
  }

  template <std::size_t... Index>
  SEAWALL_INLINE static position copy(const position& from, std::index_sequence<Index...> /*all*/) noexcept {
    position to;
    to.depth = from.depth;
    ((to.noted[Index] = from.noted[Index]), ...);
    return to;
  }

  SEAWALL_INLINE static decltype(auto) pass_on(std::optional<value_box<R>>& value) noexcept {
    if constexpr (std::is_scalar_v<R>) {
      std::optional<value_box<R>> same;
      if (value) same.emplace(*value);
      return same;
    } else {
      return (value);
    }
  }

  template <class F, class Context>
  SEAWALL_INLINE static R invoke_with(F& callable, [[maybe_unused]] Context ctx) {
    if constexpr (std::is_null_pointer_v<Context>) {
      return callable();
    } else {
      return invoke_operation(callable, *ctx);
    }
  }

  SEAWALL_INLINE static bool is_live(call_scope* scope, const call_options* options) noexcept {
    if (options == nullptr) return true;
    if (options->parent != nullptr && !scope->repeatable()) return false;  // its effect concerns the parent
    const bool cancellable = options->parent != nullptr || options->stop.stop_possible();
    if (cancellable && scope->cancelled()) return false;
    if (scope->deadline == never) return true;
    const time_point now = scope->env.time.now_versus(scope->deadline);
    scope->set_attempt_began(now);
    return now < scope->deadline;
  }

  SEAWALL_INLINE static void begin_attempt(call_scope& scope, const quick_call& call) noexcept {
    scope.deadline = smaller(scope.deadline, call.deadline);
    scope.attempt.store(1, relaxed);
  }

  /// Whether the attempt has ended in time, with nothing that a parent must hear.
  SEAWALL_INLINE static bool ends_quietly(call_scope* scope, const call_options* options) noexcept {
    if (scope != nullptr) scope->release_resources();
    if (options == nullptr) return true;
    if (options->parent != nullptr && scope->has_news()) return false;
    const time_point deadline = scope->callers_deadline();
    if (deadline == never) return true;
    const time_point now = scope->env.time.now_versus(deadline);
    scope->env.fair.succeeded(scope->attempt_began(), now);
    return now < deadline;
  }

  template <std::size_t Index>
  SEAWALL_INLINE static auto& rule(const body& policies) noexcept {
    return *static_cast<std::tuple_element_t<Index, std::tuple<States...>>*>(policies.states[Index]);
  }

  template <std::size_t... Index>
  SEAWALL_INLINE static bool enter([[maybe_unused]] const body& policies, [[maybe_unused]] quick_call& call,
                                   position& at, std::index_sequence<Index...> /*all*/) noexcept {
    const bool inside = ((at.depth = Index, rule<Index>(policies).quick_enter(call, at.noted[Index])) && ...);
    if (inside) at.depth = count;
    return inside;
  }

  template <std::size_t... Index>
  SEAWALL_INLINE static bool leave([[maybe_unused]] const body& policies, [[maybe_unused]] quick_call& call,
                                   [[maybe_unused]] position& at,
                                   std::index_sequence<Index...> /*all*/) noexcept {
    constexpr std::size_t last [[maybe_unused]] = count - 1;
    return (
        (at.depth = count - Index, rule<last - Index>(policies).quick_leave(call, at.noted[last - Index])) &&
        ...);
  }

  template <class Result>
  SEAWALL_INLINE static Result deliver(value_box<R>& value) {
    if constexpr (std::is_same_v<Result, R>) {
      return value.take();
    } else {
      return outcome_access::first_success(value);
    }
  }
};

}  // namespace seawall::detail
