// A pipeline's function from results to verdicts. It is listed among the policies so that its type is
// known and it can be inlined, but it applies to the whole pipeline wherever it stands.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "seawall/core/policy.hpp"
#include "seawall/engine/layer.hpp"

namespace seawall {
namespace detail {

template <class F>
struct classifier_layer : pass_through {
  static constexpr bool classifies = true;

  template <class R, bool Explain>
  static constexpr bool fits() noexcept {
    constexpr bool takes = requires(const F& function, const std::remove_reference_t<R>* result) {
      requires !std::is_void_v<R>;
      { function(*result) } -> std::convertible_to<verdict>;
    };
    static_assert(!Explain || takes,
                  "seawall: the classifier cannot take this call's result R. It must be a const function of "
                  "(const R&) that returns a seawall::verdict");
    return takes;
  }
};

template <class F>
struct classifier_rule : idle_when_healthy {
  template <class R, class Find>
  using layer_type = classifier_layer<F>;

  explicit classifier_rule(F function) : classify(std::move(function)) {
    check_callable("classify.function", classify);
  }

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
