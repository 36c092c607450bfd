// Compile-time checks on a call. A pipeline instantiates nothing more if one fails, so each mistake gives
// one error. The compiler's notes name the types.
#pragma once

#include <type_traits>

#include "seawall/pipeline/layers.hpp"

namespace seawall::detail {

template <class Result, class State>
struct layer_suits : std::true_type {};

template <class Result, class Fallback>
struct layer_suits<Result, fallback_rule<Fallback>> {
  static constexpr bool value = fallback_rule<Fallback>::template answers<Result>;
  static_assert(value,
                "seawall: the fallback cannot stand in for this call's result R. It must be a value that "
                "converts to R, or a const function of () or (const outcome<R>&) that returns one");
};

template <class Result, class Classifier>
struct classifier_suits {
  static constexpr bool value = Classifier::template takes<Result>;
  static_assert(value,
                "seawall: the classifier cannot take this call's result R. It must be a const function of "
                "(const R&) that returns a seawall::verdict");
};

template <class Result>
struct result_suits {
  static constexpr bool value = std::is_void_v<Result> || std::is_move_constructible_v<Result>;
  static_assert(value, "seawall: the operation's result must be movable; return it in a std::unique_ptr");
};

template <class Operation, bool Needed>
struct copyable_for_pool {
  static constexpr bool value = !Needed || std::is_constructible_v<std::decay_t<Operation>, Operation&>;
  static_assert(value,
                "seawall: a thread pool runs a copy of the operation, which may outlive the call, so the "
                "operation must be copyable; hold what is move-only in a std::shared_ptr");
};

template <class Result, class... States>
inline constexpr bool result_fits =
    std::conjunction_v<result_suits<Result>,
                       classifier_suits<Result, typename classifier_of<States...>::type>,
                       layer_suits<Result, States>...>;

template <class Result, class Operation, class... States>
inline constexpr bool call_fits =
    result_fits<Result, States...> && copyable_for_pool<Operation, has_pool<States...>>::value;

}  // namespace seawall::detail
