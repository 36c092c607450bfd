// Services: three pipelines of policies in random order, which call one another, and a crowd of callers of
// mixed patience. Only the public API is used, and only harm is looked for:
//
//   effects     An effect that is neither idempotent nor keyed happens at most once, at any depth, and
//               `maybe_applied()` is never false after one.
//   blame       A dependency that answers in time is never refused to a patient caller, limits on load aside.
//   endpoints   One call asks an endpoint at most once in a round, and never before its Retry-After.
//
// tests/durable holds a queue to a fourth rule: that it delivers what can be delivered.
#pragma once

#include <cstdint>
#include <string>

namespace simulation::harm {

enum class rule { effects, blame, endpoints };

struct findings {
  std::string broken;  ///< the service, and what went wrong; empty if nothing did
  int chances = 0;     ///< how often the rule was at stake
};

/// Async calls overlap. Blocking ones follow one another, and if a pool runs them, the seed does not fix the
/// order of its threads.
findings play(rule kept, std::uint64_t seed, bool blocking);

}  // namespace simulation::harm
