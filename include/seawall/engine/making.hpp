// How any policy is made from its options.
#pragma once

#include <memory>
#include <type_traits>

#include "seawall/core/policy.hpp"
#include "seawall/core/real_clock.hpp"

namespace seawall::detail {

/// A policy or a rule takes the clock only if it needs one.
template <class T, class Options>
T construct([[maybe_unused]] const Options& options, [[maybe_unused]] const std::shared_ptr<clock>& time) {
  if constexpr (std::is_constructible_v<T, const Options&, const std::shared_ptr<clock>&>) {
    return T(options, time);
  } else if constexpr (std::is_constructible_v<T, const Options&> || !std::is_empty_v<Options>) {
    return T(options);
  } else {
    return T();
  }
}

/// What a user holds of policy `P`: a built-in one is a handle already.
template <class P>
using handle_of = std::conditional_t<built_in_policy<P>, P, std::shared_ptr<P>>;

template <class P, class Options>
handle_of<P> make_handle(const Options& options, const std::shared_ptr<clock>& time) {
  if constexpr (built_in_policy<P>) {
    return construct<P>(options, time);
  } else {
    return std::shared_ptr<P>(
        new P(construct<P>(options, time)));  // NOLINT(modernize-make-shared): immovable
  }
}

/// Throws what `P` would. A rule that is costly to make has a `check` of its own.
template <class P, class Options>
void check_options(const Options& options) {
  if constexpr (requires { state_of<P>::check(options); }) {
    state_of<P>::check(options);
  } else {
    make_handle<P>(options, real_clock());
  }
}

}  // namespace seawall::detail
