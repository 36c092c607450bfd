// A type-erased callable whose copies share one target. Lighter to compile than <functional>, and it
// takes move-only callables.
#pragma once

#include <type_traits>
#include <utility>

#include "seawall/detail/check.hpp"
#include "seawall/detail/memory.hpp"

namespace seawall {
namespace detail {

/// Refuses a null function pointer or an empty `std::function` when it is given, not when it is first needed.
template <class F>
void check_callable([[maybe_unused]] const char* field, [[maybe_unused]] const F& callable) {
  if constexpr (std::is_pointer_v<F>) {
    check_not_null(field, callable != nullptr);
  } else if constexpr (requires { callable.operator bool(); }) {
    check_not_null(field, static_cast<bool>(callable));
  }
}

}  // namespace detail

/// The type of an option that is a function. Copies share one target, which many threads may call at once.
template <class Signature>
class shared_function;

template <class R, class... Args>
class shared_function<R(Args...)> {
 public:
  shared_function() = default;

  template <class F>
    requires(!std::is_same_v<F, shared_function> && std::is_invocable_r_v<R, F&, Args...>)
  shared_function(F target)
      : invoke_([](void* erased, Args... args) -> R {
          return static_cast<R>((*static_cast<F*>(erased))(std::forward<Args>(args)...));
        }) {
    detail::check_callable("a callback", target);
    target_ = detail::share<F>(std::move(target));
  }

  explicit operator bool() const noexcept { return static_cast<bool>(target_); }

  R operator()(Args... args) const { return invoke_(target_.get(), std::forward<Args>(args)...); }

 private:
  detail::shared_object target_;
  R (*invoke_)(void*, Args...) = nullptr;
};

}  // namespace seawall
