// The default clock: `std::chrono::steady_clock`, and one timer thread that starts when first needed.
#pragma once

#include <memory>

#include "seawall/core/clock.hpp"

namespace seawall {

/// The clock of every pipeline and policy that is given no other.
[[nodiscard]] std::shared_ptr<clock> real_clock();

}  // namespace seawall

#ifndef SEAWALL_SEPARATE_COMPILATION
#include "seawall/core/real_clock.ipp"
#endif
