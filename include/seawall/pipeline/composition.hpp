// What the copies of a pipeline share: its settings, and its policies' states in untyped slots, outermost
// first.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "seawall/core/environment.hpp"

namespace seawall::detail {

using slot = std::shared_ptr<void>;

struct composition {
  std::shared_ptr<const environment> env;
  std::vector<slot> slots;
};

/// What a pipeline object holds. The plain copies spare a healthy call two pointers to follow.
template <std::size_t Count>
struct pipeline_body {
  std::shared_ptr<const composition> shared;
  const environment* env = nullptr;
  std::array<void*, Count> states{};
  bool listening = false;
};

}  // namespace seawall::detail
