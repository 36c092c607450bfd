// Its name in metrics. It is code, so no configuration can hold it.
#pragma once

#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/classifier/classifier.hpp"

namespace seawall::detail {

template <class F>
struct description<classifier_rule<F>> : plain_description<classifier<F>> {
  static constexpr std::string_view name = "classifier";
};

}  // namespace seawall::detail
