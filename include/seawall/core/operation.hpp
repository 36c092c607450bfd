// What a pipeline can run, and how it is invoked.
#pragma once

#include <concepts>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "seawall/core/context.hpp"
#include "seawall/detail/attributes.hpp"
#include "seawall/detail/function.hpp"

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

template <class R, class F>
shared_function<R(context&)> own_operation(F callable) {
  if constexpr (std::is_same_v<F, shared_function<R(context&)>>) {
    return callable;
  } else {
    return [own = std::move(callable)](context& ctx) mutable -> R { return invoke_operation(own, ctx); };
  }
}

/// Points at an operation, and may know how to copy it for a thread pool.
template <class R>
class operation_ref {
 public:
  operation_ref() = default;

  /// `Copied` says whether a thread pool may ask for a copy.
  template <class F, class Copied = std::true_type>
  SEAWALL_INLINE explicit operation_ref(F* callable, Copied /*tag*/ = {}) noexcept
      : target_(callable), table_(&table_for<F, Copied::value>) {}

  R operator()(context& ctx) const { return table_->invoke(target_, ctx); }

  /// One that may outlive the caller's.
  [[nodiscard]] shared_function<R(context&)> owned_copy() const {
    if (table_->copy != nullptr) return table_->copy(target_);
    raise(
        std::invalid_argument("seawall: a thread pool runs a copy of the operation, so it must be copyable"));
  }

 private:
  using copier = shared_function<R(context&)> (*)(const void*);

  struct table {
    R (*invoke)(const void*, context&);
    copier copy;
  };

  template <class F>
  static F& restore(const void* target) noexcept {
    return *static_cast<F*>(const_cast<void*>(target));  // F is const if the caller's operation is
  }

  template <class F>
  static R invoke(const void* target, context& ctx) {
    return invoke_operation(restore<F>(target), ctx);
  }

  template <class F, bool Copied>
  static constexpr copier copier_for() noexcept {
    if constexpr (Copied && std::is_constructible_v<std::remove_const_t<F>, F&>) {
      return [](const void* target) { return own_operation<R, std::remove_const_t<F>>(restore<F>(target)); };
    } else {
      return nullptr;
    }
  }

  template <class F, bool Copied>
  static constexpr table table_for{&invoke<F>, copier_for<F, Copied>()};

  const void* target_ = nullptr;
  const table* table_ = nullptr;
};

}  // namespace detail
}  // namespace seawall
