// Fallback: answers a failure or a rejection with a substitute. It does not answer an `ignored` result or
// the caller's cancellation. If the substitute fails too, the next fallback outside answers that.
#pragma once

#include <concepts>
#include <exception>
#include <type_traits>
#include <utility>

#include "seawall/core/policy.hpp"
#include "seawall/engine/strategy_layer.hpp"

namespace seawall {
namespace detail {

/// The part of the rule that does not depend on types. If true, the substitute must be asked next.
SEAWALL_COLD bool wants_fallback(frame& call) {
  if (call.result.judged == verdict_kind::ignored) return false;
  if (!call.cancelled()) call.notify(event_kind::fallback_used);
  if (!call.cancelled()) return true;
  call.cancel();
  return false;
}

template <class Rule, class R>
struct fallback_layer : strategy_layer<Rule, outcome<R>> {
  template <class Result, bool Explain>
  static constexpr bool fits() noexcept {
    static_assert(!Explain || Rule::template stands_in_for<R>,
                  "seawall: the fallback cannot stand in for this call's result R. It must be a value that "
                  "converts to R, or a const function of () or (const outcome<R>&) that returns one");
    return Rule::template stands_in_for<R>;
  }
};

/// A strategy.
template <class F>
class fallback_rule : public idle_when_healthy {
 public:
  template <class R, class Find>
  using layer_type = fallback_layer<fallback_rule, R>;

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
  static constexpr bool stands_in_for =
      usable_as<decltype(std::declval<const fallback_rule&>().substitute_for(std::declval<outcome<R>&>())),
                R>;

  template <class R>
  decision after(call_machine& call, outcome<R>& result) const {
    if (result.ok() || !wants_fallback(call)) return decision::finish();
    const auto replace = [&] {
      outcome_access::replace<R>(call.result, [&]() -> R { return substitute_for(result); });
    };
    if (const std::exception_ptr error = exception_from(replace)) result.fail(error);
    return decision::finish();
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
