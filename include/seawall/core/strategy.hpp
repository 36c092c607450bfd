// Which members a strategy has, and how they are called. <seawall/strategy.hpp> gives the contract.
#pragma once

#include <concepts>
#include <type_traits>

#include "seawall/core/context.hpp"
#include "seawall/core/decision.hpp"
#include "seawall/core/gate.hpp"

namespace seawall {
namespace detail {

/// A member is found by its name alone, so that one with a wrong signature is an error, and is not passed
/// over. A name that `S` has too is ambiguous in `with_hook_names<S>`, also if it is a template's.
struct hook_names {
  int before, after, time_limit, deadline;
};

template <class S>
struct with_hook_names : S, hook_names {};

template <class S>
concept derivable = std::is_class_v<S> && !std::is_final_v<S>;

/// Whether a member has a parameter that is no reference. What it did to that copy would be lost.
template <class Answer, class S, class... Args>
std::disjunction<std::is_object<Args>...> copies(Answer (S::*member)(Args...));
template <class Answer, class S, class... Args>
std::disjunction<std::is_object<Args>...> copies(Answer (S::*member)(Args...) const);
template <class Answer, class... Args>
std::disjunction<std::is_object<Args>...> copies(Answer (*member)(Args...));

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define SEAWALL_DETAIL_HOOK(name)                                                                            \
  template <class S>                                                                                         \
  concept has_##name = requires { &S::name; } || (derivable<S> && !requires { &with_hook_names<S>::name; }); \
  template <class S>                                                                                         \
  concept copies_in_##name = decltype(detail::copies(&S::name))::value;                                      \
  struct name##_hook {                                                                                       \
    template <class S, class... Args>                                                                        \
    SEAWALL_INLINE auto operator()(S& policy, Args&... args) const -> decltype(policy.name(args...)) {       \
      return policy.name(args...);                                                                           \
    }                                                                                                        \
  };
// NOLINTEND(bugprone-macro-parentheses)
SEAWALL_DETAIL_HOOK(before)
SEAWALL_DETAIL_HOOK(after)
SEAWALL_DETAIL_HOOK(time_limit)
SEAWALL_DETAIL_HOOK(deadline)
#undef SEAWALL_DETAIL_HOOK

struct no_per_call {};

template <class S>
struct per_call_in : std::type_identity<no_per_call> {};

template <class S>
  requires requires { typename S::per_call; }
struct per_call_in<S> : std::type_identity<typename S::per_call> {};

template <class S>
using per_call_of = typename per_call_in<S>::type;

/// Calls a member, with the strategy's `per_call` first if it has one.
template <class Hook, class S, class Mine, class... Args>
SEAWALL_INLINE auto ask(S& policy, Mine& mine, Args&... args) -> decltype(Hook()(policy, mine, args...)) {
  return Hook()(policy, mine, args...);
}

template <class Hook, class S, class... Args>
SEAWALL_INLINE auto ask(S& policy, no_per_call& /*mine*/, Args&... args)
    -> decltype(Hook()(policy, args...)) {
  return Hook()(policy, args...);
}

template <class S, class Hook, class Answer, class... Args>
concept answers = requires(S& policy, per_call_of<S>& mine, Args&... args) {
  { detail::ask<Hook>(policy, mine, args...) } -> std::convertible_to<Answer>;
};

}  // namespace detail

/// A class that has `before`, `after`, `time_limit` or `deadline`, and is no gate. Their signatures are
/// checked where a call is made, since that of `after` depends on the call's result.
template <class S>
concept strategy = !gate<S> && (detail::has_before<S> || detail::has_after<S> || detail::has_time_limit<S> ||
                                detail::has_deadline<S>);

}  // namespace seawall
