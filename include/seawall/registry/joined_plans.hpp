// Call plans for a list of policies that is known only at run time. They name the same layers as a plan
// that is made at compile time, so the same machine and drivers follow them.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "seawall/detail/atomic.hpp"
#include "seawall/engine/plan.hpp"
#include "seawall/registry/descriptors.hpp"

namespace seawall::detail {

/// One kind's part in calls with one result type.
struct layer_entry {
  const layer* way = nullptr;
  std::size_t cell_bytes = 0;
};

template <class State, class R>
constexpr layer_entry layer_entry_of() noexcept {
  using type = typename layer_for<State, R>::type;
  return {&layer_instance<type>, lay_out_cells<typename type::memory>().back()};
}

template <class R, class... Options>
constexpr std::array<layer_entry, sizeof...(Options)> layers_of_kinds(
    options_list<Options...> /*all*/) noexcept {
  const auto entry = []<class About>(std::type_identity<About>) {
    if constexpr (built_in_policy<typename About::policy>) {
      return layer_entry_of<state_of<typename About::policy>, R>();
    } else {
      return layer_entry();
    }
  };
  return {entry(std::type_identity<described<Options>>())...};
}

/// By `erased_kind::index`.
template <class R>
inline constexpr auto kind_layers = layers_of_kinds<R>(described_options());

/// The plans of one list of kinds: one for each result type, made at its first call. Takes no lock.
class runtime_plans : pinned {
 public:
  /// `cache` is the layer of any cache among them. Calls then have only the one result type that it is for.
  runtime_plans(std::vector<const erased_kind*> kinds, layer_entry cache) noexcept
      : kinds_(std::move(kinds)), cache_(cache) {}

  ~runtime_plans() {
    for (const entry* next = first_.load(); next != nullptr;) delete std::exchange(next, next->next);
  }

  /// `outer` is the plan of the policies outside the list, and `layers` the `kind_layers`, for one result
  /// type.
  [[nodiscard]] const call_plan& behind(const call_plan& outer, std::span<const layer_entry> layers) {
    for (const entry* known = first_.load(); known != nullptr; known = known->next) {
      if (known->outer == &outer && known->source == layers.data()) return known->plan;
    }
    return add(outer, layers);
  }

 private:
  struct entry {
    const call_plan* outer;
    const layer_entry* source;
    std::vector<const layer*> layers;
    std::vector<std::size_t> cell_offsets;
    call_plan plan;
    const entry* next = nullptr;
  };

  // Threads that race here each add an equal plan.
  SEAWALL_COLD const call_plan& add(const call_plan& outer, std::span<const layer_entry> layers) {
    std::unique_ptr<entry> made(new entry{&outer,
                                          layers.data(),
                                          {outer.layers, outer.layers + outer.count},
                                          {outer.cell_offsets, outer.cell_offsets + outer.count + 1},
                                          outer});
    call_plan& plan = made->plan;
    for (const erased_kind* kind : kinds_) {
      const layer_entry added = is_kind<cache_options>(*kind) ? cache_ : layers[kind->index];
      constexpr std::size_t alignment = alignof(std::max_align_t);
      std::size_t& offset = made->cell_offsets.back();
      offset = (offset + alignment - 1) / alignment * alignment;
      made->cell_offsets.push_back(offset + added.cell_bytes);
      made->layers.push_back(added.way);
      if (plan.classifier_position == plan.count) ++plan.classifier_position;
      if (plan.first_hand_off == plan.count && !is_kind<thread_pool_options>(*kind)) ++plan.first_hand_off;
      ++plan.count;
    }
    plan.layers = made->layers.data();
    plan.cell_offsets = made->cell_offsets.data();

    made->next = first_.load();
    while (!first_.compare_exchange_weak(made->next, made.get())) {
    }
    return made.release()->plan;
  }

  const std::vector<const erased_kind*> kinds_;
  const layer_entry cache_;
  atomic<const entry*> first_{nullptr};
};

}  // namespace seawall::detail
