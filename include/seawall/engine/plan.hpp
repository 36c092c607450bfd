// From the types of a pipeline's policies and a call's result to the table that a call machine follows.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <type_traits>

#include "seawall/engine/call_machine.hpp"
#include "seawall/engine/gate_layer.hpp"
#include "seawall/engine/strategy_layer.hpp"
#include "seawall/policies/classifier/classifier.hpp"
#include "seawall/policies/hedge/layer.hpp"
#include "seawall/policies/rate_limiter/layer.hpp"
#include "seawall/policies/thread_pool/layer.hpp"

namespace seawall::detail {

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
using classifier_of = find_classifier<default_classifier, sizeof...(States), 0, States...>;

template <class... States>
inline constexpr bool has_pool = (std::is_same_v<States, pool_rule> || ...);

/// Whether a hedge has no thread pool inside it.
template <class... States>
constexpr bool hedge_lacks_pool() noexcept {
  bool lacks = false;
  ((lacks = std::is_same_v<States, hedge_rule> || (lacks && !std::is_same_v<States, pool_rule>)), ...);
  return lacks;
}

/// The number of flags if none is set.
constexpr std::size_t first_set(std::initializer_list<bool> flags) noexcept {
  std::size_t index = 0;
  while (index < flags.size() && !flags.begin()[index]) ++index;
  return index;
}

/// Lays out one cell of each type, as a struct would. A layer whose memory is `no_memory` has none.
template <class... Memory>
constexpr std::array<std::size_t, sizeof...(Memory) + 1> lay_out_cells() noexcept {
  std::array<std::size_t, sizeof...(Memory) + 1> offsets{};
  std::size_t index = 0;
  [[maybe_unused]] const auto add = [&](std::size_t size, std::size_t alignment) {
    offsets[index] = (offsets[index] + alignment - 1) / alignment * alignment;
    offsets[index + 1] = offsets[index] + size;
    ++index;
  };
  (add(std::is_same_v<Memory, no_memory> ? 0 : sizeof(Memory), alignof(Memory)), ...);
  return offsets;
}

template <class R, class... States>
struct planner {
  using classifier = classifier_of<States...>;

  /// `state_at(index)` gives a slot's state. Throws what the classifier throws.
  template <class StateAt>
  SEAWALL_INLINE static verdict judge([[maybe_unused]] const value_box<R>& box,
                                      [[maybe_unused]] StateAt state_at) {
    if constexpr (std::is_void_v<R>) {
      return verdict::success();
    } else if constexpr (std::is_same_v<typename classifier::type, default_classifier>) {
      return default_verdict(box.get());
    } else {
      return static_cast<const typename classifier::type*>(state_at(classifier::index))->classify(box.get());
    }
  }

  static verdict classify(const slot* slots, const call_record& record) {
    return judge(*static_cast<const typed_record<R>&>(record).box,
                 [&](std::size_t index) { return slots[index].get(); });
  }

  static constexpr std::array<const layer*, sizeof...(States) + 1> layers{
      &layer_instance<typename layer_for<States, R>::type>...};

  static constexpr auto cell_offsets = lay_out_cells<typename layer_for<States, R>::type::memory...>();

  static constexpr call_plan plan{.layers = layers.data(),
                                  .count = sizeof...(States),
                                  .cell_offsets = cell_offsets.data(),
                                  .classifier_position = classifier::index,
                                  .first_hand_off = first_set({std::is_same_v<States, pool_rule>...}),
                                  .classify = &classify};
};

}  // namespace seawall::detail
