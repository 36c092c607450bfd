// A pipeline's function from results to verdicts. It is listed among the policies so that its type is
// known and it can be inlined, but it applies to the whole pipeline wherever it stands.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "seawall/core/classify.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/detail/function.hpp"
#include "seawall/detail/memory.hpp"

namespace seawall {
namespace detail {

struct default_classifier {
  template <class R>
  static constexpr bool takes = true;
};

template <class F>
struct classifier_rule : idle_when_healthy {
  explicit classifier_rule(F function) : classify(std::move(function)) {
    check_callable("classify.function", classify);
  }

  template <class R>
  static constexpr bool takes = requires(const F& function, const std::remove_reference_t<R>* result) {
    requires !std::is_void_v<R>;
    { function(*result) } -> std::convertible_to<verdict>;
  };

  F classify;
};

}  // namespace detail

/// `F` takes `const R&` and returns a `verdict`. Many threads may call it at once, as a const object.
template <std::move_constructible F>
class classifier : public detail::policy_handle<detail::classifier_rule<F>> {
 public:
  explicit classifier(F function)
      : detail::policy_handle<detail::classifier_rule<F>>(
            detail::share<detail::classifier_rule<F>>(std::move(function))) {}
};

}  // namespace seawall
