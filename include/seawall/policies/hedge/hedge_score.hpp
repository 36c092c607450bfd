// Whether hedges have lately been of use. One that waits in the same queue as the first attempt loses, and
// makes that queue longer. So while hedges mostly lose, only a call that is far slower than others gets one.
//
// Thread-safe, with no lock. Each value stands alone, so racing threads can at worst lose a sample.
#pragma once

#include "seawall/core/time.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/setting.hpp"

namespace seawall::detail {

class hedge_score {
 public:
  [[nodiscard]] bool is_backing_off() const noexcept { return points_.get() < 0; }

  void won() noexcept { points_.set(smaller(points_.get() + 2, most_points)); }

  void lost(duration call_took) noexcept {
    if (!is_backing_off()) usual_.set(call_took);
    points_.set(larger(points_.get() - 1, least_points));
  }

  /// A call that no hedge helped has ended. A quick failure says nothing about the queue.
  void measure(duration took, bool answered) noexcept {
    const duration usual = usual_.get();
    if (answered || took > usual) usual_.set(usual + (took - usual) / 16);
  }

  /// What stands in for `delay`. It is the same unless the usual call takes three quarters of it.
  [[nodiscard]] duration stretched(duration delay) const noexcept {
    const duration excess = usual_.get() - delay / 2;
    if (!is_backing_off() || excess <= delay / 4) return delay;
    return 4 * smaller(excess, duration::max() / 4);
  }

  /// A few hedges keep to the plain delay, to notice when they would win again.
  [[nodiscard]] bool is_trial() noexcept { return due_.fetch_add(1, relaxed) % 64 == 63; }

 private:
  static constexpr int most_points = 32;
  static constexpr int least_points = -8;

  setting<int> points_{most_points};
  setting<duration> usual_;  ///< a moving mean, kept only while backing off
  atomic<unsigned> due_{0};
};

}  // namespace seawall::detail
