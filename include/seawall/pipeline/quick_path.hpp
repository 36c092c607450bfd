// How a blocking call starts. Most calls are admitted everywhere and succeed at the first attempt, and such a
// call needs no machine, no frame and no outcome. So it is tried in straight-line code at the call site, with
// one word of notes for each layer. At the first thing that is not healthy, a call machine adopts those notes
// and carries on from that point: nothing is done twice, and no other decision is made here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "seawall/pipeline/blocking_driver.hpp"
#include "seawall/pipeline/operation.hpp"
#include "seawall/pipeline/plan.hpp"

namespace seawall::detail {

/// What a pipeline object holds. The plain copies spare a call two pointers to follow.
template <std::size_t Count>
struct pipeline_body {
  std::shared_ptr<const composition> shared;
  const environment* env = nullptr;
  std::array<void*, Count> states{};
  bool listening = false;
};

enum class quick_stage : std::uint8_t { entering, operation_threw, classifier_threw, judged, unwinding };

/// Where the quick path stopped.
struct handover {
  quick_stage stage;
  verdict judged;
  caught_exception* thrown;
  call_scope* scope;  ///< of the context that the operation had, if any
};

/// Returns the machine's next action. `unmoved` is what moving the attempt's value to the outcome threw.
SEAWALL_COLD action take_over_attempt(call_machine& call, const handover& from,
                                      const std::exception_ptr& unmoved) {
  count_attempt(call);
  if (from.scope != nullptr) {
    from.scope->release_resources();
    call.scope().reported = from.scope->reported;
    call.scope().child_retried.store(from.scope->child_retried.load(relaxed), relaxed);
  }
  if (from.stage == quick_stage::unwinding) resume_unwinding();
  if (from.stage == quick_stage::operation_threw) {
    attempt_threw(call, from.thrown->take());
  } else if (from.stage == quick_stage::classifier_threw) {
    classifier_threw(call, from.thrown->take());
  } else {
    unmoved ? classifier_threw(call, unmoved) : end_attempt(call, from.judged);
  }
  return call.go_outward();
}

SEAWALL_NOINLINE void tell_of_quick_success(const environment& env) {
  event told{.kind = event_kind::call_succeeded, .attempt = 1};
  env.tell(told);
}

template <class R, class... States>
class quick_path {
  static constexpr std::size_t count = sizeof...(States);
  using body = pipeline_body<count>;
  using plans = planner<R, States...>;
  using held_value = std::optional<value_box<R>>;

 public:
  /// `Result` is `R` or `outcome<R>`. `Options` is `const call_options*`, or `std::nullptr_t`.
  template <class Result, class F, class Options>
  SEAWALL_INLINE static Result run(const body& policies, F& callable, Options options) {
    if constexpr (!(quick_rule<States> && ...)) {
      progress none;
      held_value value;
      return carry_on<Result>(policies, ref_to(callable), options, none, value, nullptr, nullptr);
    } else if constexpr (std::invocable<F&, context&> || !std::is_null_pointer_v<Options>) {
      plain_context ctx(*policies.env, options);
      return try_quickly<Result>(policies, callable, options, &ctx);
    } else {
      return try_quickly<Result>(policies, callable, options, nullptr);
    }
  }

 private:
  struct progress {
    quick_note noted[count + 1]{};
    std::size_t depth = 0;
    quick_stage stage = quick_stage::entering;
    verdict_kind judged = verdict_kind::success;
    duration retry_after{};
    bool judged_locally = false;

    // Field by field: after a copy of the whole, g++ would keep the original in memory too.
    template <std::size_t... Index>
    [[nodiscard]] SEAWALL_INLINE progress copy(std::index_sequence<Index...> /*all*/) const noexcept {
      return {{noted[Index]...}, depth, stage, judged, retry_after, judged_locally};
    }
  };

  template <class F>
  SEAWALL_INLINE static operation_ref<R> ref_to(F& callable) noexcept {
    if constexpr (std::is_same_v<F, operation_ref<R>>) {
      return callable;
    } else {
      return operation_ref<R>(std::addressof(callable), std::bool_constant<has_pool<States...>>());
    }
  }

  template <class Result, class F, class Options, class Context>
  SEAWALL_INLINE static Result try_quickly(const body& policies, F& callable, Options options, Context ctx) {
    progress so_far;
    held_value value;
    caught_exception thrown;
    quick_call call{*policies.env, never};
    call_scope* scope = nullptr;
    if constexpr (!std::is_null_pointer_v<Context>) scope = &scope_of(*ctx);

    const auto attempt = [&]() SEAWALL_INLINE_LAMBDA {
      so_far.stage = quick_stage::operation_threw;
      auto make = [&]() SEAWALL_INLINE_LAMBDA -> R { return invoke_with(callable, ctx); };
      value.emplace(std::in_place, make);
      so_far.stage = quick_stage::classifier_threw;
      const verdict judged =
          scope != nullptr && scope->reported
              ? *scope->reported
              : plans::judge(*value, [&](std::size_t index) { return policies.states[index]; });
      so_far.stage = quick_stage::judged;
      so_far.judged = judged.kind();
      so_far.retry_after = judged.retry_after();
      so_far.judged_locally = verdict_access::is_local(judged);
      return judged.is_success();
    };
    const auto keep_exception = [&]() SEAWALL_INLINE_LAMBDA {
      if (!thrown.capture()) unwind(policies, so_far.copy(std::make_index_sequence<count>()));
      return false;
    };

    if (is_live(scope, options) && enter(policies, call, so_far, std::make_index_sequence<count>()))
        [[likely]] {
      if (scope != nullptr) begin_attempt(*scope, call);
      if (try_or_handle(attempt, keep_exception) && ended_in_time(scope, options) &&
          leave(policies, call, so_far, std::make_index_sequence<count>())) [[likely]] {
        if (policies.listening) [[unlikely]] {
          tell_of_quick_success(*policies.env);
        }
        return deliver<Result>(*value);
      }
    }
    const progress stopped = so_far.copy(std::make_index_sequence<count>());
    if constexpr (std::is_scalar_v<R>) {
      held_value copy;  // the original can then live in a register
      if (value) copy.emplace(*value);
      return carry_on<Result>(policies, ref_to(callable), options, stopped, copy, &thrown, scope);
    } else {
      return carry_on<Result>(policies, ref_to(callable), options, stopped, value, &thrown, scope);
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

  SEAWALL_INLINE static bool is_live(const call_scope* scope, const call_options* options) noexcept {
    return options == nullptr || (!scope->cancelled() && !scope->env.time.has_reached(scope->deadline));
  }

  SEAWALL_INLINE static void begin_attempt(call_scope& scope, const quick_call& call) noexcept {
    scope.deadline = smaller(scope.deadline, call.deadline);
    scope.attempt.store(1, relaxed);
  }

  SEAWALL_INLINE static bool ended_in_time(call_scope* scope, const call_options* options) noexcept {
    if (scope != nullptr) scope->release_resources();
    return options == nullptr || !scope->env.time.has_reached(scope->callers_deadline());
  }

  template <std::size_t... Index>
  SEAWALL_INLINE static bool enter([[maybe_unused]] const body& policies, [[maybe_unused]] quick_call& call,
                                   [[maybe_unused]] progress& so_far,
                                   std::index_sequence<Index...> /*all*/) noexcept {
    return ((static_cast<States*>(policies.states[Index])->quick_enter(call, so_far.noted[Index]) &&
             (so_far.depth = Index + 1, true)) &&
            ...);
  }

  template <std::size_t... Index>
  SEAWALL_INLINE static bool leave([[maybe_unused]] const body& policies, [[maybe_unused]] quick_call& call,
                                   [[maybe_unused]] progress& so_far,
                                   std::index_sequence<Index...> /*all*/) noexcept {
    return (leave_one<count - 1 - Index>(policies, call, so_far) && ...);
  }

  template <std::size_t Index>
  SEAWALL_INLINE static bool leave_one(const body& policies, quick_call& call, progress& so_far) noexcept {
    using state = std::tuple_element_t<Index, std::tuple<States...>>;
    so_far.depth = Index + 1;
    return static_cast<state*>(policies.states[Index])->quick_leave(call, so_far.noted[Index]);
  }

  template <class Result>
  SEAWALL_INLINE static Result deliver(value_box<R>& value) {
    if constexpr (std::is_same_v<Result, R>) {
      return value.take();
    } else {
      return outcome_access::first_success(value);
    }
  }

  template <class Result>
  SEAWALL_NOINLINE static Result carry_on(const body& policies, operation_ref<R> operation,
                                          const call_options* options, const progress& from,
                                          held_value& value, caught_exception* thrown, call_scope* scope) {
    if constexpr (std::is_same_v<Result, R>) {
      return carry_on<outcome<R>>(policies, operation, options, from, value, thrown, scope).value();
    } else {
      return run_machine(policies, operation, options, from, value, thrown, scope);
    }
  }

  SEAWALL_INLINE static outcome<R> run_machine(const body& policies, operation_ref<R> operation,
                                               const call_options* options, const progress& from,
                                               held_value& value, caught_exception* thrown,
                                               call_scope* scope) {
    outcome<R> result = outcome_access::make<R>();
    alignas(std::max_align_t) std::array<std::byte, count * plans::plan.cell_size> cells;
    blocking_driver driver(*policies.env, options, result,
                           {plans::plan, policies.shared->slots.data(), cells.data(), &operation});
    for (std::size_t index = 0; index != count && index != from.depth; ++index) {
      driver.call.adopt(from.noted[index]);
    }
    if (from.stage == quick_stage::entering) {
      driver.run(driver.call.start());
    } else {
      const std::exception_ptr unmoved = move_value(value, outcome_access::record(result));
      const verdict judged = verdict_access::make(from.judged, from.retry_after, from.judged_locally);
      driver.run(take_over_attempt(driver.call, {from.stage, judged, thrown, scope}, unmoved));
    }
    end_call(driver.call);
    return result;
  }

  SEAWALL_COLD static std::exception_ptr move_value(held_value& from, typed_record<R>& to) {
    if (!from) return nullptr;
    std::exception_ptr error = exception_from([&] { to.store([&]() -> R { return from->take(); }); });
    from.reset();
    return error;
  }

  SEAWALL_COLD static void unwind(const body& policies, progress from) {
    held_value none;
    from.stage = quick_stage::unwinding;
    (void)carry_on<outcome<R>>(policies, {}, nullptr, from, none, nullptr, nullptr);
  }
};

}  // namespace seawall::detail
