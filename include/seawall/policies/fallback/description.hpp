// Its name in metrics. It is code, so no configuration can hold it.
#pragma once

#include <array>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/fallback/fallback.hpp"

namespace seawall::detail {

template <class F>
struct description<fallback_rule<F>> : plain_description<fallback<F>> {
  static constexpr std::string_view name = "fallback";
  static constexpr std::array<counter, 1> usual{event_kind::fallback_used};
};

}  // namespace seawall::detail
