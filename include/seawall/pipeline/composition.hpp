// What the copies of a pipeline share: its settings, and its policies' states in untyped slots, outermost
// first.
#pragma once

#include <memory>
#include <vector>

#include "seawall/core/environment.hpp"

namespace seawall::detail {

using slot = std::shared_ptr<void>;

struct composition {
  std::shared_ptr<const environment> env;
  std::vector<slot> slots;
};

}  // namespace seawall::detail
