// The two ways of playing a crowd.
#include "simulation/crowd/crowd.hpp"

#include <array>
#include <sstream>
#include <utility>

#include "simulation/crowd/answering.hpp"
#include "simulation/crowd/keyed.hpp"
#include "simulation/crowd/limiting.hpp"
#include "simulation/crowd/player.hpp"
#include "simulation/crowd/repeating.hpp"

namespace simulation::crowd {
namespace {

template <class Subject>
void add_subject(player& game) {
  game.policies.add<Subject>(game.draw);
}

void draw_stack(player& game) {
  std::array kinds{add_subject<hedge_subject>,
                   add_subject<cache_subject>,
                   add_subject<failover_subject>,
                   add_subject<retry_subject>,
                   add_subject<timeout_subject>,
                   add_subject<timeout_subject>,
                   add_subject<adaptive_timeout_subject>,
                   add_subject<fault_subject>,
                   add_subject<fallback_subject>,
                   add_subject<checked_breaker_subject>,
                   add_subject<adaptive_limit_subject>,
                   add_subject<throttle_subject>,
                   add_subject<keyed_bulkhead_subject>,
                   add_subject<keyed_breaker_subject>,
                   add_subject<keyed_limiter_subject>};
  const auto shuffle = [&](std::size_t from, std::size_t to) {
    for (; from + 1 < to; ++from) std::swap(kinds.at(from), kinds.at(from + game.draw.below(to - from)));
  };
  // The first few kinds have the most ways to meet the others, so they are picked more often.
  shuffle(game.draw.below(3), kinds.size());
  const std::size_t count = 1 + game.draw.below(6);
  shuffle(0, count);
  for (std::size_t index = 0; index != count; ++index) kinds.at(index)(game);
}

/// Adds the subjects in order, and returns the same policies as a pipeline's builder.
template <class Builder>
Builder build(player& /*game*/, const Builder& so_far) {
  return so_far;
}

template <class First, class... Rest, class Builder>
auto build(player& game, const Builder& so_far) {
  return build<Rest...>(game, so_far.with(game.policies.add<First>(game.draw).policy));
}

template <class... Subjects>
void take_turns(player& game, bool blocking) {
  const auto builder = build<Subjects...>(game, seawall::pipeline_builder("").clock(game.all.clock));
  for (int left = game.draw.between(10, 60); left != 0; --left) {
    game.all.clock->advance(game.draw.ticks(0, 10));
    call& made = game.next_call(true);
    if (blocking) {
      const seawall::detail::pipeline_settings settings = game.settings_for(made);
      const auto policies = builder.seed(*settings.seed).on_event(settings.listeners).build();
      game.end(made,
               policies.try_call([&](seawall::context& ctx) { return game.block(made, ctx); }, made.options));
    } else {
      game.start(made);
      game.await_calls();
    }
  }
}

}  // namespace

findings play(std::uint64_t seed) {
  player game(seed);
  draw_stack(game);
  const bool scheduled = game.draw.chance(30);
  const int longest_gap = game.draw.one_of({1, 3, 8});
  for (int left = game.draw.between(5, 50); left != 0; --left) {
    // A call may also start before what is due at this instant.
    if (game.draw.chance(80)) game.all.clock->advance(game.draw.ticks(0, longest_gap));
    call& made = game.next_call(false);
    if (scheduled) made.options.scheduler = game.all.clock;
    game.start(made, game.draw.chance(5));
  }
  game.check();
  return game.found();
}

findings play_in_turn(std::uint64_t seed, bool blocking) {
  player game(seed);
  if (seed % 2 == 0) {
    // Each of these has a quick path.
    take_turns<retry_subject, keyed_breaker_subject, keyed_limiter_subject, keyed_bulkhead_subject,
               throttle_subject, adaptive_limit_subject, adaptive_timeout_subject, fault_subject>(game,
                                                                                                  blocking);
  } else {
    take_turns<cache_subject, failover_subject, timeout_subject, fault_subject>(game, blocking);
  }
  if (!blocking) game.check();
  findings found = game.found();
  std::ostringstream history;
  for (const call& made : game.all.calls) print_outside(history, made);
  found.history = history.str();
  return found;
}

}  // namespace simulation::crowd
