// Its name in metrics. It is code, so no configuration can hold it.
#pragma once

#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/idempotency_keys/idempotency_keys.hpp"

namespace seawall::detail {

template <>
struct description<idempotency_key_rule> : plain_description<idempotency_keys> {
  static constexpr std::string_view name = "idempotency_keys";
};

}  // namespace seawall::detail
