// Compile-time checks on a call. A pipeline instantiates nothing more if one fails, so each mistake gives
// one error. The compiler's notes name the types.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <type_traits>

#include "seawall/engine/planner.hpp"
#include "seawall/policies/hedge/hedge.hpp"

namespace seawall::detail {

/// Whether a layer that forks has none inside it that hands off.
template <class... States>
constexpr bool forks_in_place() noexcept {
  bool found = false;
  ((found = layer_of<States>::forks || (found && !layer_of<States>::hands_off)), ...);
  return found;
}

/// Only the last classifier counts.
template <class R, bool Explain, std::size_t Classifier, std::size_t Position = 0>
constexpr bool layers_fit() noexcept {
  return true;
}

template <class R, bool Explain, std::size_t Classifier, std::size_t Position, class First, class... Rest>
constexpr bool layers_fit() noexcept {
  using first = layer_of<First, R>;
  if constexpr (first::template fits<R, false>() || (first::classifies && Position != Classifier)) {
    return layers_fit<R, Explain, Classifier, Position + 1, Rest...>();
  } else {
    return first::template fits<R, Explain>();
  }
}

/// `Operation` is void if it is async, or if nothing will copy it. With `Explain`, a mistake is a compile
/// error.
template <bool Explain, class R, class Operation, class... States>
constexpr bool check_call() noexcept {
  constexpr bool blocks = !std::is_void_v<Operation>;
  if constexpr (!std::is_void_v<R> && !std::is_move_constructible_v<R>) {
    static_assert(!Explain,
                  "seawall: the operation's result must be movable; return it in a std::unique_ptr");
  } else if constexpr (!layers_fit<R, false, find_classifier<States...>(), 0, States...>()) {
    return layers_fit<R, Explain, find_classifier<States...>(), 0, States...>();
  } else if constexpr (blocks && forks_in_place<States...>() &&
                       !std::is_same_v<Operation, operation_ref<R>>) {
    // An any_pipeline may be meant for async calls, so it finds out later.
    static_assert(!Explain, SEAWALL_DETAIL_HEDGE_NEEDS_POOL);
  } else if constexpr (blocks && any_hands_off<States...> &&
                       !std::is_constructible_v<std::decay_t<Operation>,
                                                std::add_lvalue_reference_t<Operation>>) {
    static_assert(!Explain,
                  "seawall: a thread pool runs a copy of the operation, which may outlive the call, so the "
                  "operation must be copyable; hold what is move-only in a std::shared_ptr");
  } else {
    return true;
  }
  return false;
}

template <class R, class Operation, class... States>
inline constexpr bool call_fits = check_call<false, R, Operation, States...>();

template <class R, class Operation, class... States>
[[noreturn]] void explain_misuse() {
  check_call<true, R, Operation, States...>();
  std::terminate();
}

}  // namespace seawall::detail
