// The only place that calls a scenario's pipelines, and so the only one that knows the drivers.
#pragma once

#include <algorithm>

#include "simulation/real/operation.hpp"
#include "simulation/real/world.hpp"
#include "support/through_callbacks.hpp"

namespace simulation::real {

struct blocking_operation {
  world& all;
  operation& work;

  reply operator()(seawall::context& ctx) const {
    const operation::wait wait = work.begin(ctx);
    // The clock cannot sleep on a token, so it goes to each instant at which one could fire.
    while (all.now() < wait.until && !wait.stop.stop_requested()) {
      const duration deadline = ctx.deadline().time_since_epoch();
      const duration next =
          std::min({wait.until, all.next_on_agenda(), deadline > all.now() ? deadline : forever});
      all.clock->sleep_for(next - all.now());
    }
    return work.end(ctx);
  }
};

/// Returns when the call has ended. `options` is null for a call without any.
template <class Pipeline>
outcome make_call(driver how, const Pipeline& policies, world& all, operation& work,
                  const seawall::call_options* options) {
  const blocking_operation blocking{all, work};
  if (how == driver::async)
    return seawall::test::through_callbacks<reply>(policies, *all.clock, blocking, options);
  return options == nullptr ? policies.try_call(blocking) : policies.try_call(blocking, *options);
}

}  // namespace simulation::real
