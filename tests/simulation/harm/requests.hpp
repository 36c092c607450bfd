// Draws what a caller asks of a service, and what the dependencies will do with it.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "simulation/dice.hpp"
#include "simulation/harm/stacks.hpp"

namespace simulation::harm {

/// One attempt: a pause, the nested calls, and then the request to the dependency.
struct conduct {
  duration pause{};
  duration takes{};
  verdict means = verdict::success();
  bool heeds_stop = true;
  bool passes_on = false;  ///< it ends as its last nested call did, and asks nothing itself
};

/// One thing that the caller wants done, however many calls and attempts come of it.
struct request {
  std::size_t level = 0;  ///< of its pipeline
  seawall::call_options options{};
  std::optional<duration> patience{};
  std::optional<duration> cancel_after{};
  bool is_awaited = true;  ///< by the attempt that makes the call
  std::vector<conduct> attempts{};
  std::vector<request> nested{};

  // What has come of it.
  int effects = 0;
  std::set<std::string> keys_seen{};
};

inline seawall::call_options any_options(dice& draw) {
  constexpr std::array<const char*, 3> names{"", "a", "b"};
  return {.idempotent = draw.chance(60),
          .priority = draw.up_to(seawall::priority::high),
          .idempotency_key = draw.chance(20) ? "once" : "",
          .key = names.at(draw.below(names.size())),
          .cache_key = names.at(draw.below(names.size()))};
}

/// Of dependencies that fail in every way.
inline request troubled_request(dice& draw, std::size_t level, std::size_t levels) {
  request made{.level = level,
               .options = any_options(draw),
               .patience = draw.maybe(20, draw.ticks(1, 40)),
               .cancel_after = draw.maybe(10, draw.ticks(1, 30)),
               .is_awaited = draw.chance(90)};
  for (int left = level + 1 == levels ? 0 : draw.between(0, 2); left != 0; --left)
    made.nested.push_back(troubled_request(draw, level + 1, levels));
  for (int left = draw.between(1, 5); left != 0; --left) {
    made.attempts.push_back(
        {.pause = draw.chance(30) ? draw.ticks(1, 10) : duration(),
         .takes = draw.chance(20) ? draw.ticks(8, 30) : draw.ticks(0, 5),
         .means =
             draw.one_of({verdict::success(), verdict::success(), verdict::transient(), verdict::transient(),
                          verdict::transient(draw.ticks(1, 30)), verdict::not_sent(), verdict::again(),
                          verdict::permanent(), verdict::ignored()}),
         .heeds_stop = draw.chance(70),
         .passes_on = !made.nested.empty() && draw.chance(40)});
  }
  return made;
}

/// Of a dependency that answers in `latency`, or up to half as long again, by way of each pipeline in turn.
inline request healthy_request(dice& draw, std::size_t level, std::size_t levels, int latency) {
  request made{.level = level, .options = any_options(draw)};
  if (level + 1 != levels) {
    made.nested.push_back(healthy_request(draw, level + 1, levels, latency));
    made.attempts.push_back({.passes_on = true});
    return made;
  }
  for (int left = 4; left != 0; --left) {
    made.attempts.push_back({.takes = draw.ticks(latency, latency * 3 / 2),
                             .means = draw.chance(10) ? verdict::again() : verdict::success(),
                             .heeds_stop = draw.chance(80)});
  }
  return made;
}

}  // namespace simulation::harm
