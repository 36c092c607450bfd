// What a builder has been told so far. Policies are made only when it builds, so that they get the
// pipeline's clock wherever that was named, and so that two pipelines built from it share none by accident.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>

#include "seawall/core/environment.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/core/real_clock.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/memory.hpp"
#include "seawall/engine/policy_stack.hpp"

namespace seawall::detail {

/// Builders live briefly and are used once, so none of this is worth inlining. Copies share what they have
/// in common, which never changes.
class draft {
 public:
  using maker = slot (*)(const void* options, const std::shared_ptr<clock>& time);

  SEAWALL_COLD explicit draft(std::string_view name) : settings_(share<pipeline_settings>()) {
    check_size("pipeline.name", name, 0, longest_name);
    settings_->name = name;
    settings_->time_source = real_clock();
  }

  /// One more policy. `ingredient` is its options, or with no `make`, its state.
  SEAWALL_COLD draft(const draft& earlier, const slot& ingredient, maker make)
      : settings_(earlier.settings_), last_(share<recipe>()) {
    last_->outer = earlier.last_;
    last_->ingredient = ingredient;
    last_->make = make;
  }

  SEAWALL_COLD draft(const draft&) = default;
  SEAWALL_COLD draft& operator=(const draft&) = default;
  SEAWALL_COLD ~draft() = default;

  template <class Policy, class Options>
  SEAWALL_COLD static slot make_from(const void* options, const std::shared_ptr<clock>& time) {
    const auto& given = *static_cast<const Options*>(options);
    if constexpr (std::is_constructible_v<state_of<Policy>, const Options&, const std::shared_ptr<clock>&>) {
      return share<state_of<Policy>>(given, time);
    } else {
      return share<state_of<Policy>>(given);
    }
  }

  /// This draft's own, to change.
  SEAWALL_COLD pipeline_settings& settings() {
    settings_ = share<pipeline_settings>(*settings_);
    return *settings_;
  }

  /// Also points `states` at what each of the `count` slots holds.
  SEAWALL_COLD std::shared_ptr<const policy_stack> build(std::size_t count, void** states) const {
    const shared<policy_stack> built = share<policy_stack>(share<environment>(*settings_), count);
    fill(last_, count, built->slots.data());
    for (std::size_t index = 0; index != count; ++index) states[index] = built->slots[index].get();
    built->env->states.assign(states, states + count);
    return built.as_shared_ptr<const policy_stack>();
  }

 private:
  struct recipe {
    shared<recipe> outer;
    slot ingredient;
    maker make = nullptr;
  };

  // Outermost first, so that the first bad option listed is the one reported.
  SEAWALL_COLD void fill(const shared<recipe>& last, std::size_t count, slot* slots) const {
    if (count == 0) return;
    fill(last->outer, count - 1, slots);
    slots[count - 1] =
        last->make == nullptr ? last->ingredient : last->make(last->ingredient.get(), settings_->time_source);
  }

  shared<pipeline_settings> settings_;
  shared<recipe> last_;
};

}  // namespace seawall::detail
