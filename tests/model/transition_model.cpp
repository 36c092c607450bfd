// Races to change a breaker's state: who reports the change, and when the breaker then admits a probe.
#include <array>

#include "model/breaker_rig.hpp"
#include "model/checker.hpp"

namespace model {
namespace {

constexpr circuit_state closed = circuit_state::closed;
constexpr circuit_state open = circuit_state::open;
constexpr circuit_state half_open = circuit_state::half_open;

/// Starts closed, long after an earlier opening whose time is still in memory. One failure trips it.
class tripping : public scenario, protected breaker_rig {
 protected:
  tripping()
      : breaker_rig({.trip = seawall::consecutive_failures{1},
                     .open_for = 5s,
                     .half_open_probes = 2,
                     .growth = seawall::open_time_growth{.factor = 2}}) {
    call(failure);
    advance(5s);
    call(success);
    advance(100s);
  }

  void become_half_open() {
    call(failure);
    advance(5s);
    call(ignored);
  }

  /// Reports may come in any order, but they must add up to a walk from closed back to closed.
  void expect_balanced_reports() {
    reset();
    for (const circuit_state at : {closed, open, half_open}) {
      int balance = 0;
      for (const circuit_state other : {closed, open, half_open}) {
        balance += reports(other, at) - reports(at, other);
      }
      expect("reported_once", balance == 0 && reports(at, at) == 0);
    }
  }
};

struct all_fail : tripping {
  std::array<breaker_decision, 3> calls{admit(), admit(), admit()};

  void run(unsigned thread) override { complete(calls.at(thread), failure); }

  void finish() override {
    expect("reported_once", reports(closed, open) == 2);
    expect_balanced_reports();
  }
};

struct probes_disagree : tripping {
  probes_disagree() {
    become_half_open();
    probes = {admit(), admit()};
  }

  std::array<breaker_decision, 2> probes{};

  void run(unsigned thread) override { complete(probes.at(thread), thread == 0 ? success : failure); }

  void finish() override {
    expect("reported_once", reports(half_open, closed) + reports(half_open, open) == 2);
    expect_balanced_reports();
  }
};

struct forced_meanwhile : tripping {
  explicit forced_meanwhile(breaker_mode forced) : mode(forced) { become_half_open(); }

  breaker_mode mode;

  void run(unsigned thread) override {
    if (thread == 0) return force(mode);
    call(thread == 1 ? failure : success);
  }

  void finish() override {
    expect("stale_result", snapshot().forced && admit().admitted == (mode == breaker_mode::forced_closed));
    expect_balanced_reports();
  }
};

// A health check opens, closes and lets go, while an operator forces the breaker and a probe fails.
struct checked_meanwhile : forced_meanwhile {
  using forced_meanwhile::forced_meanwhile;

  void run(unsigned thread) override {
    if (thread != 2) return forced_meanwhile::run(thread);
    hold_open();
    close_if_unchanged();
    hold_open();
    release_hold();
  }
};

// The clock stands still, so whoever finds the breaker open must be told the whole open time.
struct watched_opening : tripping {
  explicit watched_opening(bool by_probe) : open_time(by_probe ? 10s : 5s) {
    if (by_probe) become_half_open();
    failing = admit();
  }

  seawall::duration open_time;
  breaker_decision failing{};

  void run(unsigned thread) override {
    if (thread == 0) return complete(failing, failure);
    if (thread == 1) {
      const breaker_decision decision = admit();
      expect("reopening_time", decision.admitted || decision.retry_after == open_time);
    } else {
      const auto seen = snapshot();
      expect("reopening_time", seen.state != open || seen.retry_after == open_time);
    }
  }

  void finish() override {
    advance(open_time - 1ns);
    expect("reopening_time", admit().retry_after == 1ns);
    advance(1ns);
    expect("reopening_time", admit().admitted);
  }
};

// A thread that loses the race to open may run again at any later time. It must not move the reopening.
struct slow_loser : tripping {
  std::array<breaker_decision, 2> calls{admit(), admit()};

  void run(unsigned thread) override {
    if (thread == 1) advance(1s);
    complete(calls.at(thread), failure);
    if (thread == 0) return;
    advance(3s);
    const seawall::duration left = admit().retry_after;
    expect("reopening_time", left == 1s || left == 2s);
    advance(2s);
    expect("reopening_time", admit().admitted);
  }

  void finish() override { expect_balanced_reports(); }
};

constexpr std::array all{
    plan{"two fail at once", make<all_fail>, {.preemptions = unbounded}},
    plan{"three fail at once", make<all_fail>, {.threads = 3, .preemptions = 3}},
    plan{"probes disagree", make<probes_disagree>, {.preemptions = unbounded}},
    plan{"forced open meanwhile", make<forced_meanwhile, breaker_mode::forced_open>, {.threads = 3}},
    plan{"forced closed meanwhile", make<forced_meanwhile, breaker_mode::forced_closed>, {.threads = 3}},
    plan{"checked and forced open", make<checked_meanwhile, breaker_mode::forced_open>, {.threads = 3}},
    plan{"checked and forced closed", make<checked_meanwhile, breaker_mode::forced_closed>, {.threads = 3}},
    plan{"a watched opening", make<watched_opening, false>, {.threads = 3, .preemptions = 3}},
    plan{"a watched reopening", make<watched_opening, true>, {.threads = 3, .preemptions = 3}},
    plan{"a slow loser", make<slow_loser>, {.preemptions = 5}},
};

}  // namespace

std::span<const plan> plans() {
  return all;
}

}  // namespace model
