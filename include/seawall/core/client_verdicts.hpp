// Verdicts that the adapters of HTTP and gRPC clients share.
#pragma once

#include "seawall/core/verdict.hpp"

namespace seawall::detail {

/// The request is at fault, and nothing was sent.
constexpr verdict bad_request() noexcept {
  return amended(callers_mistake(), fact::no_effect);
}

/// The exchange cannot be completed with this caller's data or limits, however healthy the dependency is.
constexpr verdict unusable_exchange() noexcept {
  return amended(verdict::permanent(), fact::local, fact::blame);
}

}  // namespace seawall::detail
