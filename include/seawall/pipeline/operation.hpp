// What a pipeline can run, and how it is invoked.
#pragma once

#include <concepts>
#include <type_traits>

#include "seawall/core/context.hpp"
#include "seawall/detail/attributes.hpp"

namespace seawall {

/// A callable that takes a `context&`, or nothing. Every attempt invokes it as an lvalue.
template <class F>
concept operation =
    requires(F& callable, context& ctx) { callable(ctx); } || requires(F& callable) { callable(); };

namespace detail {

template <class F>
struct operation_result {
  using type = decltype(std::declval<F&>()());
};

template <std::invocable<context&> F>
struct operation_result<F> {
  using type = std::invoke_result_t<F, context&>;
};

}  // namespace detail

template <operation F>
using result_of = std::remove_cv_t<typename detail::operation_result<F&>::type>;

namespace detail {

template <class F>
SEAWALL_INLINE result_of<F> invoke_operation(F& callable, [[maybe_unused]] context& ctx) {
  if constexpr (std::invocable<F&, context&>) {
    return callable(ctx);
  } else {
    return callable();
  }
}

/// A copy that may outlive the caller's.
template <class F>
std::decay_t<F> owned_copy(F& callable) {
  return callable;
}

}  // namespace detail
}  // namespace seawall
