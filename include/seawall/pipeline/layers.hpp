// A pipeline's policies as drivers see them: an array of untyped slots, outermost first, and beside it a
// list of the types in those slots. Only this file casts between the two.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

#include "seawall/policies/classifier.hpp"
#include "seawall/policies/fallback.hpp"
#include "seawall/policies/thread_pool.hpp"

namespace seawall::detail {

using slot = std::shared_ptr<void>;

template <class... States>
struct layers {};

/// Stands in a list for a slot that drivers pass over.
struct skipped_layer {};

template <class State>
inline constexpr bool is_passive = std::is_same_v<State, skipped_layer>;

template <class F>
inline constexpr bool is_passive<classifier_rule<F>> = true;

template <class State>
concept passive_layer = is_passive<State>;

template <class State>
SEAWALL_INLINE State& state_in(const slot* place) noexcept {
  return *static_cast<State*>(place->get());
}

/// `type` is the pipeline's classifier, and `index` its slot. The last one listed counts.
template <class Found, std::size_t Index, std::size_t Next, class... States>
struct find_classifier {
  using type = Found;
  static constexpr std::size_t index = Index;
};

template <class Found, std::size_t Index, std::size_t Next, class Other, class... Rest>
struct find_classifier<Found, Index, Next, Other, Rest...>
    : find_classifier<Found, Index, Next + 1, Rest...> {};

template <class Found, std::size_t Index, std::size_t Next, class F, class... Rest>
struct find_classifier<Found, Index, Next, classifier_rule<F>, Rest...>
    : find_classifier<classifier_rule<F>, Next, Next + 1, Rest...> {};

template <class... States>
using classifier_of = find_classifier<default_classifier, 0, 0, States...>;

/// A classifier, wherever it is kept. The default one is kept nowhere.
template <class Classifier>
struct classifier_ref {
  const slot* place;

  template <class T>
  SEAWALL_INLINE verdict operator()(const T& result) const {
    if constexpr (std::is_same_v<Classifier, default_classifier>) {
      return default_classifier{}(result);
    } else {
      return state_in<Classifier>(place)(result);
    }
  }

  [[nodiscard]] slot share() const noexcept {
    return std::is_same_v<Classifier, default_classifier> ? nullptr : *place;
  }
};

template <class... States>
inline constexpr bool has_pool = (std::is_same_v<States, pool_rule> || ...);

/// `type` is the list with its first thread pool skipped, and `index` that pool's slot.
template <class Before, class... States>
struct first_pool;

template <class... Before, class Other, class... Rest>
struct first_pool<layers<Before...>, Other, Rest...> : first_pool<layers<Before..., Other>, Rest...> {};

template <class... Before, class... Rest>
struct first_pool<layers<Before...>, pool_rule, Rest...> {
  using type = layers<Before..., skipped_layer, Rest...>;
  static constexpr std::size_t index = sizeof...(Before);
};

}  // namespace seawall::detail
