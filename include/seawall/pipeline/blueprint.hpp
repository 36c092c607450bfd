// What a builder has been told so far. Policies are made only when it builds, so that they get the
// pipeline's clock wherever that was named, and so that two pipelines built from it share none by accident.
#pragma once

#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "seawall/core/environment.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/core/real_clock.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/pipeline/composition.hpp"

namespace seawall::detail {

/// Builders live briefly and are used once, so none of this is worth inlining.
class blueprint {
 public:
  struct recipe {
    slot ingredient;  ///< options, or with no `make`, the policy's state itself
    slot (*make)(const void* options, const std::shared_ptr<clock>& time) = nullptr;
  };

  SEAWALL_COLD explicit blueprint(std::string_view name) {
    if (name.size() > longest_name) {
      bad_option("the pipeline's name's length", to_text(static_cast<double>(name.size())).data(),
                 "0 to 256");
    }
    settings.name = name;
    settings.time_source = real_clock();
  }

  SEAWALL_COLD blueprint(const blueprint&) = default;
  SEAWALL_COLD blueprint& operator=(const blueprint&) = default;
  SEAWALL_COLD ~blueprint() = default;

  template <class Policy, class Options>
  static recipe from_options(const Options& options) {
    return {std::make_shared<Options>(options),
            [](const void* kept, const std::shared_ptr<clock>& time) -> slot {
              const auto& given = *static_cast<const Options*>(kept);
              if constexpr (std::is_constructible_v<Policy, const Options&, std::shared_ptr<clock>>) {
                return policy_access::state(Policy(given, time));
              } else {
                return policy_access::state(Policy(given));
              }
            }};
  }

  SEAWALL_COLD void add(const recipe& next) { recipes_.push_back(next); }

  /// Also points `states` at what each slot holds.
  SEAWALL_COLD std::shared_ptr<const composition> build(void** states) const {
    const auto built = std::make_shared<composition>();
    for (const recipe& next : recipes_) {
      built->slots.push_back(next.make == nullptr ? next.ingredient
                                                  : next.make(next.ingredient.get(), settings.time_source));
      *states++ = built->slots.back().get();
    }
    built->env = std::make_shared<environment>(settings);
    return built;
  }

  pipeline_settings settings;

 private:
  static constexpr std::size_t longest_name = 256;

  std::vector<recipe> recipes_;
};

}  // namespace seawall::detail
