// A half-open breaker: how many probes it admits, and whose results it hears.
#include <array>

#include "model/breaker_rig.hpp"
#include "model/checker.hpp"

namespace model {
namespace {

/// Starts open, with its open time just over.
class probing : public scenario, protected breaker_rig {
 protected:
  probing(int probes, int successes, seawall::duration open_for = 5s)
      : breaker_rig({.trip = seawall::consecutive_failures{1},
                     .open_for = open_for,
                     .half_open_probes = probes,
                     .successes_to_close = successes,
                     .probe_timeout = 60s}),
        limit_(probes) {
    call(failure);
    advance(open_for);
  }

  breaker_decision probe() {
    const breaker_decision decision = admit();
    if (is_probe(decision)) expect("probe_limit", ++in_flight(decision) <= limit_);
    return decision;
  }

  // A failed probe stays counted: its place must never go to another of its generation.
  void end(const breaker_decision& decision, verdict result) {
    if (is_probe(decision) && !result.is_failure()) --in_flight(decision);
    complete(decision, result);
  }

  /// Takes every place that is left, and one more if it can.
  void expect_free_places(int places) {
    expect("no_lost_probe", snapshot().probes == limit_ - places);
    for (int taken = 0; taken < places; ++taken) expect("no_lost_probe", probe().admitted);
    expect("probe_limit", !admit().admitted);
  }

 private:
  static bool is_probe(const breaker_decision& decision) {
    return decision.admitted && decision.ticket.state.mode() == breaker_mode::half_open;
  }

  int& in_flight(const breaker_decision& decision) {
    return in_flight_.at(decision.ticket.state.generation());
  }

  int limit_;
  std::array<int, 16> in_flight_{};
};

struct rush_for_places : probing {
  explicit rush_for_places(int probes) : probing(probes, 1) {}

  void run(unsigned) override { probe(); }

  void finish() override {
    expect_free_places(0);
    expect("reported_once", reports(circuit_state::open, circuit_state::half_open) == 1);
  }
};

struct places_are_returned : probing {
  places_are_returned() : probing(2, 10) {}

  void run(unsigned thread) override { end(probe(), thread == 0 ? ignored : success); }
  void finish() override { expect_free_places(2); }
};

// With no open time, a thread that pauses finds the breaker half open again, generations later.
struct generations_fly_by : probing {
  generations_fly_by() : probing(1, 1, 0s) {}

  void run(unsigned thread) override {
    end(probe(), failure);
    if (thread == 0) end(probe(), ignored);
  }

  void finish() override { expect_free_places(1); }
};

struct successes_add_up : probing {
  successes_add_up() : probing(3, 3) {}

  std::array<breaker_decision, 3> probes{probe(), probe(), probe()};

  void run(unsigned thread) override { end(probes.at(thread), success); }

  void finish() override {
    expect("no_lost_probe", state() == circuit_state::closed);
    expect("reported_once", reports(circuit_state::half_open, circuit_state::closed) == 1);
  }
};

// One probe fails and the next generation's takes its place, while a second old probe is still reporting.
struct late_probe_result : probing {
  explicit late_probe_result(bool fails) : probing(2, 2), result(fails ? failure : success) {}

  verdict result;
  breaker_decision late = probe();
  breaker_decision failing = probe();
  std::array<breaker_decision, 2> fresh{};

  void run(unsigned thread) override {
    if (thread == 0) return end(late, result);
    end(failing, failure);
    advance(5s);
    fresh = {probe(), probe()};
  }

  void finish() override {
    expect("stale_result", state() == circuit_state::half_open && snapshot().probes == 2);
    end(fresh[0], success);
    expect("stale_result", state() == circuit_state::half_open);
  }
};

// Its own thread, a newcomer and a reader all find the probe overdue. It failed at 60 s, not when they look.
struct overdue_probe : probing {
  overdue_probe() : probing(1, 1) { advance(62s); }

  breaker_decision overdue = probe();

  void run(unsigned thread) override {
    if (thread == 0) return end(overdue, success);
    const seawall::duration left = thread == 1 ? probe().retry_after : snapshot().retry_after;
    expect("reopening_time", left == 3s);
  }

  void finish() override {
    expect("stale_result", state() == circuit_state::open);
    expect("reported_once", reports(circuit_state::half_open, circuit_state::open) == 1);
    advance(3s);
    expect_free_places(1);
  }
};

constexpr std::array all{
    plan{"two rush for one place", make<rush_for_places, 1>, {.preemptions = 5}},
    plan{"three rush for two places", make<rush_for_places, 2>, {.threads = 3, .preemptions = 3}},
    plan{"places are returned", make<places_are_returned>, {.threads = 3}},
    plan{"generations fly past two", make<generations_fly_by>, {.preemptions = 4}},
    plan{"generations fly past three", make<generations_fly_by>, {.threads = 3}},
    plan{"successes add up", make<successes_add_up>, {.threads = 3, .preemptions = 3}},
    plan{"a late probe succeeds", make<late_probe_result, false>, {.preemptions = 4}},
    plan{"a late probe fails", make<late_probe_result, true>, {.preemptions = 4}},
    plan{"an overdue probe", make<overdue_probe>, {.threads = 3, .preemptions = 3}},
};

}  // namespace

std::span<const plan> plans() {
  return all;
}

}  // namespace model
