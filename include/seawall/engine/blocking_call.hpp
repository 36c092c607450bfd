// Where a blocking call leaves the quick path, and a call machine takes it over.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>

#include "seawall/core/operation.hpp"
#include "seawall/engine/blocking_driver.hpp"
#include "seawall/engine/plan.hpp"
#include "seawall/engine/policy_stack.hpp"

namespace seawall::detail {

/// How many layers the call is inside, and their notes.
template <std::size_t Count>
struct quick_position {
  std::size_t depth;
  quick_note noted[Count + 1];
};

enum class attempt_stage : std::uint8_t { operation_threw, classifier_threw, judged, unwinding };

struct attempt_report {
  attempt_stage stage;
  verdict judged;
  caught_exception* thrown;
  call_scope* scope;  ///< of the context that the operation had, if any
};

template <class R>
struct first_attempt : attempt_report {
  std::optional<value_box<R>>& value;
};

/// `unmoved` is what moving the attempt's value to the outcome threw.
SEAWALL_COLD action take_over_attempt(call_machine& call, const attempt_report& from,
                                      const std::exception_ptr& unmoved) {
  count_attempt(call);
  if (from.scope != nullptr) {
    from.scope->release_resources();
    call.scope().reported = from.scope->reported;
    call.scope().set_attempt_began(from.scope->attempt_began());
    call.scope().hear_child(from.scope->children_said.load(relaxed));
    call.scope().share_notes(*from.scope);
  }
  if (from.stage == attempt_stage::unwinding) resume_unwinding();
  if (from.stage == attempt_stage::operation_threw) {
    attempt_threw(call, from.thrown->take());
  } else if (from.stage == attempt_stage::classifier_threw) {
    classifier_threw(call, from.thrown->take());
  } else {
    unmoved ? attempt_threw(call, unmoved) : end_attempt(call, from.judged);
  }
  return call.go_outward();
}

template <class R>
SEAWALL_COLD action take_over_attempt(call_machine& call, const first_attempt<R>& from) {
  std::exception_ptr unmoved;
  if (from.value) {
    typed_record<R>& record = outcome_access::record(call.outcome_as<R>());
    unmoved = exception_from([&] { record.store([&]() -> R { return from.value->take(); }); });
    from.value.reset();  // a type that can only be copied would keep its connection through the backoff
  }
  return take_over_attempt(call, from, unmoved);
}

template <class R, class... States>
struct handover {
  static constexpr std::size_t count = sizeof...(States);
  static constexpr const call_plan& plan = planner<R, States...>::plan;

  /// Runs the rest of the call. `made` is null if it has not reached its first attempt.
  template <class Result>
  SEAWALL_NOINLINE static Result run(const pipeline_body<count>& policies, const operation_ref<R>& operation,
                                     const call_options* options, const quick_position<count>& at,
                                     const first_attempt<R>* made) {
    if constexpr (std::is_same_v<Result, R>) {
      return run<outcome<R>>(policies, operation, options, at, made).value();
    } else {
      return run_machine(policies, operation, options, at, made);
    }
  }

  /// The thread is being cancelled inside the operation. The driver's destructor frees the permits.
  SEAWALL_COLD static void unwind(const pipeline_body<count>& policies, const quick_position<count>& at) {
    std::optional<value_box<R>> none;
    const first_attempt<R> made{{attempt_stage::unwinding, verdict::ignored(), nullptr, nullptr}, none};
    (void)run<outcome<R>>(policies, {}, nullptr, at, &made);
  }

 private:
  SEAWALL_INLINE static outcome<R> run_machine(const pipeline_body<count>& policies,
                                               const operation_ref<R>& operation, const call_options* options,
                                               const quick_position<count>& at,
                                               const first_attempt<R>* made) {
    outcome<R> result = outcome_access::make<R>();
    alignas(std::max_align_t) std::array<std::byte, plan.cell_bytes()> cells;
    blocking_driver driver(*policies.env, options, result,
                           {plan, *policies.shared, cells.data(), &operation});
    for (std::size_t index = 0; index != count && index != at.depth; ++index)
      driver.call.adopt(at.noted[index]);
    if (made == nullptr && at.depth == 0) {
      driver.run_from_start();
    } else {
      driver.run(made == nullptr ? driver.call.start() : take_over_attempt(driver.call, *made));
    }
    end_call(driver.call);
    return result;
  }
};

}  // namespace seawall::detail
