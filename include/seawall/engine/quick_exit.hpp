// Where a blocking call leaves the quick path. This is compiled once for each pipeline and result type, and
// not for each call site.
#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include "seawall/engine/blocking_call.hpp"
#include "seawall/engine/planner.hpp"

namespace seawall::detail {

/// How many layers the call is inside, and their notes.
template <std::size_t Count>
struct quick_position {
  std::size_t depth;
  quick_note noted[Count + 1];
};

template <class R>
struct first_attempt : attempt_report {
  std::optional<value_box<R>>& value;
};

/// What users' policies need on the quick path. A machine goes on with the same memory and outcome, so that
/// nothing of theirs is moved.
template <class R, std::size_t MemorySize>
struct users_room {
  outcome<R> result = outcome_access::make<R>();
  users_answer answer;
  alignas(std::max_align_t) std::byte memory[MemorySize + 1];
};

/// In its place, where there are none.
struct no_users {};

template <class R, class... States>
struct quick_exit {
  static constexpr std::size_t count = sizeof...(States);

  /// Runs the rest of the call. `made` is null if it has not reached its first attempt. `users` is
  /// `no_users`, or points to a `users_room`.
  template <class Result, class Users>
  SEAWALL_NOINLINE static Result run(const pipeline_body<count>& policies, const operation_ref<R>& operation,
                                     const call_options* options, const quick_position<count>& at,
                                     const first_attempt<R>* made, [[maybe_unused]] Users users) {
    if constexpr (std::is_same_v<Result, R>) {
      return run<outcome<R>>(policies, operation, options, at, made, users).value();
    } else if constexpr (std::is_pointer_v<Users>) {
      call_record& record = outcome_access::record(users->result);
      record.attempts = 0;  // the machine counts the first itself
      record.maybe_applied = false;
      users_answer* const answer = users->answer.when == users_answer::given::none ? nullptr : &users->answer;
      const quick_progress from{at.depth, at.noted, made, nullptr, users->memory, answer};
      run_blocking(plan_for<R, States...>, *policies.stack, &operation, options, record, from.if_begun());
      return std::move(users->result);
    } else {
      return run_afresh(policies, operation, options, {at.depth, at.noted, made}, made);
    }
  }

  /// The thread is being cancelled inside user code. The driver's destructor frees the permits.
  template <class Users>
  SEAWALL_COLD static void unwind(const pipeline_body<count>& policies, const quick_position<count>& at,
                                  const call_options* options, Users users) {
    // The machine takes this for an attempt, also if the call was in a user's policy, and goes straight out.
    std::optional<value_box<R>> none;
    const first_attempt<R> made{{attempt_stage::unwinding, verdict::ignored(), nullptr, nullptr}, none};
    (void)run<outcome<R>>(policies, {}, options, at, &made, users);
  }

 private:
  SEAWALL_INLINE static outcome<R> run_afresh(const pipeline_body<count>& policies,
                                              const operation_ref<R>& operation, const call_options* options,
                                              quick_progress from, const first_attempt<R>* made) {
    outcome<R> result = outcome_access::make<R>();
    call_record& record = outcome_access::record(result);
    if (made != nullptr && made->value) {
      from.unmoved = exception_from(
          [&] { outcome_access::store<R>(record, [&]() -> R { return made->value->take(); }); });
      made->value.reset();  // a type that can only be copied would keep its connection through the backoff
    }
    run_blocking(plan_for<R, States...>, *policies.stack, &operation, options, record, from.if_begun());
    return result;
  }
};

}  // namespace seawall::detail
