// Fallback: answers a failure or a rejection with a substitute. It does not answer an `ignored` result or
// the caller's cancellation. If the substitute fails too, the next fallback outside answers that.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "seawall/core/outcome.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/detail/function.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/engine/frame.hpp"

namespace seawall {
namespace detail {

/// Whether an expression of type `From` can be the result of a call that returns `R`. A reference must
/// not bind to a temporary.
template <class From, class R>
concept usable_as =
    (std::is_void_v<R> && std::is_void_v<From>) || (std::is_object_v<R> && std::is_convertible_v<From, R>) ||
    (std::is_reference_v<R> && std::is_reference_v<From> && std::is_convertible_v<From, R> &&
     std::is_convertible_v<std::remove_reference_t<From>*, std::remove_reference_t<R>*>);

/// The part of the rule that does not depend on types. If true, the substitute must be asked next.
SEAWALL_COLD bool wants_fallback(frame& call) {
  if (call.result.judged == verdict_kind::ignored) return false;
  if (!call.cancelled()) call.notify(event_kind::fallback_used);
  if (!call.cancelled()) return true;
  call.cancel();
  return false;
}

template <class F>
class fallback_rule : public idle_when_healthy {
 public:
  explicit fallback_rule(F substitute) : substitute_(std::move(substitute)) {
    if constexpr (std::is_function_v<std::remove_pointer_t<F>> || std::invocable<const F&> ||
                  requires { &F::operator(); }) {
      check_callable("fallback.substitute", substitute_);
    }
  }

  template <class R>
  decltype(auto) substitute_for([[maybe_unused]] const outcome<R>& failed) const {
    if constexpr (std::invocable<const F&>) {
      return substitute_();
    } else if constexpr (std::invocable<const F&, const outcome<R>&>) {
      return substitute_(failed);
    } else if constexpr (std::is_same_v<R, bool> && requires { &F::operator(); }) {
      return;  // a lambda with the wrong parameters is no value, although it converts to `true`
    } else {
      return (substitute_);
    }
  }

  template <class R>
  static constexpr bool answers =
      usable_as<decltype(std::declval<const fallback_rule&>().substitute_for(std::declval<outcome<R>&>())),
                R>;

  /// Returns whether `result` now holds a new value, which awaits its verdict.
  template <class R>
  SEAWALL_COLD bool answer(frame& call, outcome<R>& result) const {
    if (!wants_fallback(call)) return false;
    const std::exception_ptr error = exception_from([&] {
      // The substitute reads the failed outcome, so its value cannot be made in that place.
      auto make = [&]() -> R { return substitute_for(result); };
      value_box<R> made(std::in_place, make);
      outcome_access::record(result).store([&]() -> R { return made.take(); });
    });
    if (error) call.replace_with(error);
    call.result.exception = error;
    call.result.from_fallback = true;
    return !error;
  }

 private:
  F substitute_;
};

}  // namespace detail

/// `F` is a value, a function of no arguments, or a function of the failed `const outcome<R>&`.
/// Many threads may use it at once, as a const object.
template <std::move_constructible F>
class fallback : public detail::policy_handle<detail::fallback_rule<F>> {
 public:
  explicit fallback(F substitute)
      : detail::policy_handle<detail::fallback_rule<F>>(
            detail::share<detail::fallback_rule<F>>(std::move(substitute))) {}
};

}  // namespace seawall
