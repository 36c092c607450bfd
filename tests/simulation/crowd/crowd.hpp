// Crowds: many overlapping calls, on one thread and in virtual time, through a stack of policies in random
// order. No model predicts them. What happened is recorded, and the rules in docs/ are checked against that.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "simulation/scenario.hpp"

namespace simulation::crowd {

struct findings {
  std::string broken;   ///< the stack, and the first rule that did not hold; empty if all did
  std::string history;  ///< all that callers and listeners saw, if that was asked for
  std::set<errc> codes;
  std::set<event_kind> events;
};

findings play(std::uint64_t seed);

/// One call after another, through a stack whose type is fixed, so that either driver can make them.
findings play_in_turn(std::uint64_t seed, bool blocking);

}  // namespace simulation::crowd
