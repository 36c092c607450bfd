// What the demo says before and after the run, and its check that the run showed what it should.
#pragma once

#include "timeline.hpp"
#include "traffic.hpp"

namespace outage {

/// Everything that was measured of one service.
struct measurements {
  tally quotes;
  tally catalog;
  int while_flaky = 0;  ///< requests that reached the quotes server
  int while_hung = 0;
  int while_down = 0;
  int workers_held = 0;  ///< the most that were waiting for the quotes server together

  [[nodiscard]] int while_sick() const { return while_flaky + while_hung + while_down; }
};

void print_introduction();
void print_table(const measurements& plain, const measurements& guarded);

/// Names on stderr each thing that should have happened and did not.
[[nodiscard]] bool went_as_told(const measurements& plain, const measurements& guarded,
                                const decisions& made);

}  // namespace outage
