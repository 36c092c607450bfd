// A blocking call on a machine: from its start, or from where the quick path has left it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>

#include "seawall/engine/plan.hpp"

namespace seawall::detail {

struct call_scope;

enum class attempt_stage : std::uint8_t { operation_threw, classifier_threw, judged, unwinding };

/// How the first attempt went.
struct attempt_report {
  attempt_stage stage;
  verdict judged;
  caught_exception* thrown;
  call_scope* scope;  ///< of the context that the operation had, if any
};

/// How far the quick path has come.
struct quick_progress {
  std::size_t depth = 0;  ///< how many layers the call is inside
  const quick_note* notes = nullptr;
  const attempt_report* attempt = nullptr;
  std::exception_ptr unmoved{};    ///< what moving its value to the outcome threw
  std::byte* memory = nullptr;     ///< the layers', if users' policies have begun to use it
  users_answer* answer = nullptr;  ///< if one of them has stopped the call

  [[nodiscard]] const quick_progress* if_begun() const noexcept {
    return depth != 0 || attempt != nullptr || answer != nullptr ? this : nullptr;
  }
};

/// `result` is that of an outcome of the plan's type, and `operation` an `operation_ref` of that type. `from`
/// is null if the call has yet to begin.
void run_blocking(const call_plan& plan, const policy_stack& stack, const void* operation,
                  const call_options* options, call_record& result, const quick_progress* from = nullptr);

void announce_quick_success(const environment& env, const call_options* options);

}  // namespace seawall::detail

#ifndef SEAWALL_SEPARATE_COMPILATION
#include "seawall/engine/blocking_call.ipp"
#endif
