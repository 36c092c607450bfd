// A built-in policy is a handle: its copies share one state object, which holds the rule.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "seawall/core/environment.hpp"
#include "seawall/core/errors.hpp"
#include "seawall/core/time.hpp"
#include "seawall/detail/memory.hpp"

namespace seawall::detail {

struct policy_access;

/// What a rule knows of a call on the quick path: see pipeline/quick_path.hpp.
struct quick_call {
  const environment& env;
  time_point deadline;
  const call_options* options = nullptr;
  const void* earned = nullptr;  ///< the budget that the call has last earned into
};

/// All that a rule may remember there.
using quick_note = std::uint64_t;

/// A rule that can pass a healthy call without a frame. `quick_enter` is false if it has done nothing and the
/// call needs the whole rule; so is `quick_leave`, which hears only of a first attempt's success.
template <class Rule>
concept quick_rule = requires(Rule& rule, quick_call& call, quick_note& note) {
  { rule.quick_enter(call, note) } noexcept -> std::same_as<bool>;
  { rule.quick_leave(call, note) } noexcept -> std::same_as<bool>;
};

/// A rule that can say, changing nothing, that it would refuse a call. Its code is zero if it is not sure.
template <class Rule>
concept quick_refuser = requires(const Rule& rule) {
  { rule.quick_refusal() } noexcept -> std::same_as<rejection>;
};

/// For rules that a healthy call does not touch.
struct idle_when_healthy {
  static bool quick_enter(quick_call& /*call*/, quick_note& /*note*/) noexcept { return true; }
  static bool quick_leave(const quick_call& /*call*/, quick_note /*note*/) noexcept { return true; }
};

constexpr quick_note to_note(time_point time) noexcept {
  return static_cast<quick_note>(time.time_since_epoch().count());
}

constexpr time_point time_in(quick_note note) noexcept {
  return time_point(duration(static_cast<duration::rep>(note)));
}

template <class State>
class policy_handle {
 protected:
  explicit policy_handle(shared<State> state) noexcept : state_(std::move(state)) {}

  [[nodiscard]] State& rule() const noexcept { return *state_; }
  [[nodiscard]] const shared<State>& owner() const noexcept { return state_; }

 private:
  friend policy_access;

  shared<State> state_;
};

struct policy_access {
  template <class State>
  static shared<State> state(const policy_handle<State>& policy) noexcept {
    return policy.state_;
  }

  template <class State>
  static State& rule(const policy_handle<State>& policy) noexcept {
    return policy.rule();
  }

  template <class State>
  static long owners(const policy_handle<State>& policy) noexcept {
    return policy.state_.owners();
  }
};

template <class P>
concept built_in_policy = requires(const P& policy) { policy_access::state(policy); };

/// What a pipeline keeps for policy `P`. A user's gate is its own state.
template <class P>
struct policy_state {
  using type = P;
};

template <built_in_policy P>
struct policy_state<P> {
  using type = std::remove_reference_t<decltype(*policy_access::state(std::declval<const P&>()))>;
};

template <class P>
using state_of = typename policy_state<P>::type;

}  // namespace seawall::detail
