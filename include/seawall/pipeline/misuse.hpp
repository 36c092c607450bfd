// Compile-time checks on a call. A pipeline instantiates nothing more if one fails, so each mistake gives
// one error. The compiler's notes name the types.
#pragma once

#include <exception>
#include <initializer_list>
#include <type_traits>

#include "seawall/engine/plan.hpp"

namespace seawall::detail {

constexpr misuse first_of(std::initializer_list<misuse> found) noexcept {
  for (const misuse one : found) {
    if (one != misuse::none) return one;
  }
  return misuse::none;
}

/// `Operation` is void if it is async, or if nothing will copy it.
template <class Result, class Operation, class... States>
constexpr misuse find_misuse() noexcept {
  if constexpr (!std::is_void_v<Result> && !std::is_move_constructible_v<Result>) {
    return misuse::immovable_result;
  } else if constexpr (!classifier_of<States...>::type::template takes<Result>) {
    return misuse::classifier;
  } else if constexpr (first_of({misuse_of<States, Result>...}) != misuse::none) {
    return first_of({misuse_of<States, Result>...});
  } else if constexpr (hedge_lacks_pool<States...>() && !std::is_void_v<Operation> &&
                       !std::is_same_v<Operation, operation_ref<Result>>) {
    return misuse::hedge_without_pool;  // an any_pipeline may be meant for async calls, so it finds out later
  } else if constexpr (has_pool<States...> && !std::is_void_v<Operation>) {
    const bool copyable = std::is_constructible_v<std::decay_t<Operation>, Operation&>;
    return copyable ? misuse::none : misuse::uncopyable_operation;
  } else {
    return misuse::none;
  }
}

template <class Result, class Operation, class... States>
inline constexpr bool call_fits = find_misuse<Result, Operation, States...>() == misuse::none;

/// Gives the error. A function, because to clang a class whose assertion failed is an error at each use.
template <class Result, class Operation, class... States>
[[noreturn]] void explain_misuse() {
  constexpr misuse found = find_misuse<Result, Operation, States...>();
  static_assert(found != misuse::immovable_result,
                "seawall: the operation's result must be movable; return it in a std::unique_ptr");
  static_assert(found != misuse::classifier,
                "seawall: the classifier cannot take this call's result R. It must be a const function of "
                "(const R&) that returns a seawall::verdict");
  static_assert(found != misuse::fallback,
                "seawall: the fallback cannot stand in for this call's result R. It must be a value that "
                "converts to R, or a const function of () or (const outcome<R>&) that returns one");
  static_assert(found != misuse::injected_result,
                "seawall: the injected result cannot stand in for this call's result R. It must be a value "
                "that converts to R");
  static_assert(found != misuse::cached_type,
                "seawall: this call's result R is not the T of the pipeline's cache<T>");
  static_assert(found != misuse::hedge_without_pool, SEAWALL_DETAIL_HEDGE_NEEDS_POOL);
  static_assert(found != misuse::uncopyable_operation,
                "seawall: a thread pool runs a copy of the operation, which may outlive the call, so the "
                "operation must be copyable; hold what is move-only in a std::shared_ptr");
  std::terminate();
}

}  // namespace seawall::detail
