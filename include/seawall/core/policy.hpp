// A built-in policy is a handle: its copies share one state object, which holds the rule.
#pragma once

#include <memory>
#include <utility>

namespace seawall::detail {

struct policy_access;

template <class State>
class policy_handle {
 protected:
  explicit policy_handle(std::shared_ptr<State> state) noexcept : state_(std::move(state)) {}

  [[nodiscard]] State& shared() const noexcept { return *state_; }
  [[nodiscard]] const std::shared_ptr<State>& owner() const noexcept { return state_; }

 private:
  friend policy_access;

  std::shared_ptr<State> state_;
};

struct policy_access {
  template <class State>
  static std::shared_ptr<State> state(const policy_handle<State>& policy) noexcept {
    return policy.state_;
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
  using type = typename decltype(policy_access::state(std::declval<const P&>()))::element_type;
};

template <class P>
using state_of = typename policy_state<P>::type;

}  // namespace seawall::detail
