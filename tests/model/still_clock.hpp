// A clock that moves only when told to. Reading it is an atomic step, so a thread can be preempted on
// either side of a reading.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "seawall/core/clock.hpp"
#include "seawall/detail/atomic.hpp"

namespace model {

class still_clock final : public seawall::clock {
 public:
  still_clock() : clock(false) {}

  [[nodiscard]] seawall::time_point now() const noexcept override {
    return seawall::time_point(seawall::duration(nanoseconds_.load()));
  }

  void advance(seawall::duration by) { nanoseconds_.fetch_add(by.count()); }

 private:
  // The lock-free code never waits, and sets no timer.
  void wait(seawall::detail::parker&, seawall::time_point, seawall::detail::waiting_for) override {
    std::abort();
  }
  seawall::detail::timer_queue& timers() override { std::abort(); }

  seawall::detail::atomic<std::int64_t> nanoseconds_{0};
};

}  // namespace model
