// Options that change under calls: a breaker's window, criteria, probes and listener, and a pacer's rate.
// In each scenario thread 0 makes the change.
#include <array>
#include <cstddef>

#include "model/breaker_rig.hpp"
#include "model/checker.hpp"
#include "seawall/algorithms/pacer.hpp"
#include "seawall/policies/circuit_breaker/swappable_listener.hpp"

namespace model {
namespace {

using seawall::circuit_breaker_options;
using seawall::consecutive_failures;
using seawall::failure_rate;
using seawall::last_calls;

enum window { in_a_row, few_calls, many_calls, short_time, long_time };

/// Each trips at the third failure.
circuit_breaker_options counting(window kind) {
  if (kind == in_a_row) return {.trip = consecutive_failures{3}};
  if (kind == few_calls || kind == many_calls) {
    return {.trip = failure_rate{.window = last_calls{kind == few_calls ? 3 : 70}, .min_calls = 3}};
  }
  return {.trip = failure_rate{.window = kind == short_time ? 1s : 1h, .min_calls = 3}};
}

struct window_changes : scenario {
  window_changes(window before, window after, int failures_before)
      : breaker(counting(before)), next(counting(after)), may_trip(failures_before == 2) {
    breaker.advance(1min);
    breaker.call(failure, failures_before);
  }

  breaker_rig breaker;
  circuit_breaker_options next;
  bool may_trip;

  void run(unsigned thread) override { thread == 0 ? breaker.reconfigure(next) : breaker.call(failure); }

  void finish() override {
    if (breaker.state() == circuit_state::open) {
      expect("no_false_trip", may_trip);
      breaker.reset();
    } else {
      expect("reported_once", breaker.reports(circuit_state::closed, circuit_state::open) == 0);
    }
    const std::int64_t counted = breaker.snapshot().failures;
    expect("stale_result", counted <= 1 && breaker.holds(counted, counted));
    breaker.call(failure, 2 - static_cast<int>(counted));
    expect("exact_counts", breaker.holds(2, 2));
    breaker.call(failure);
    expect("rule_trips", breaker.state() == circuit_state::open);
  }
};

circuit_breaker_options by_rate(double threshold, int min_calls) {
  return {.trip = failure_rate{.threshold = threshold, .window = last_calls{10}, .min_calls = min_calls}};
}

// One failure in two calls meets the new threshold with the old minimum, and neither rule.
struct criteria_change : scenario {
  criteria_change() { breaker.call(success); }

  breaker_rig breaker{by_rate(0.9, 2)};

  void run(unsigned thread) override {
    if (thread != 0) return breaker.call(failure);
    breaker.reconfigure(by_rate(0.4, 10));
    breaker.reconfigure(by_rate(0.3, 10));
  }

  void finish() override { expect("no_false_trip", breaker.holds(2, 1)); }
};

// The failure may find much headroom under the old threshold, and say so after the change.
struct threshold_falls : scenario {
  threshold_falls() { breaker.call(success, 10); }

  breaker_rig breaker{by_rate(0.9, 2)};

  void run(unsigned thread) override {
    thread == 0 ? breaker.reconfigure(by_rate(0.2, 2)) : breaker.call(failure);
  }

  void finish() override {
    breaker.call(failure);
    expect("rule_trips", breaker.state() == circuit_state::open);
  }
};

struct more_probes : scenario {
  static circuit_breaker_options with_probes(int count) {
    return {.trip = consecutive_failures{1}, .open_for = 0s, .half_open_probes = count};
  }

  more_probes() {
    breaker.call(failure);
    breaker.admit();
  }

  breaker_rig breaker{with_probes(1)};
  int probes = 1;

  void run(unsigned thread) override {
    if (thread == 0) breaker.reconfigure(with_probes(2));
    if (breaker.admit().admitted) ++probes;
  }

  void finish() override {
    expect("probe_limit", probes <= 2);
    expect("no_lost_probe", probes >= 2 && breaker.snapshot().probes == probes);
  }
};

struct listener_changes : scenario {
  listener_changes() { replace(); }

  std::array<std::weak_ptr<int>, 3> captures;
  std::size_t made = 0;
  int heard = 0;
  still_clock time;
  seawall::detail::swappable_listener slot;

  void replace() {
    const auto captured = std::make_shared<int>();
    const std::weak_ptr<int>* const own = &(captures.at(made++) = captured);
    const seawall::detail::swappable_listener::listener next = [this, own,
                                                                captured](seawall::circuit_transition) {
      listener_changes& scene = *this;
      const std::weak_ptr<int>& alive = *own;
      [[maybe_unused]] const auto step = scene.time.now();
      expect("reported_once", !alive.expired());
      ++scene.heard;
    };
    static_cast<void>(slot.replace(slot.room_for(next), next));
  }

  void run(unsigned thread) override {
    if (thread != 0) return slot.tell({});
    replace();
    replace();
  }

  void finish() override { expect("reported_once", heard == 1); }
};

// The clock stands still, and the burst is two at either rate.
struct rate_changes : scenario {
  explicit rate_changes(bool rises) : after(rises ? 1ms : 1h), permits({}, 1, rises ? 1h : 1ms, 2) {}

  seawall::duration after;
  still_clock time;
  seawall::detail::pacer permits;
  int taken = 0;

  void take() { taken += permits.book(time, 0s).granted ? 1 : 0; }

  void run(unsigned thread) override {
    if (thread == 0) return permits.change_rate(time, 1, after, 2);
    for (int call = 0; call < 3; ++call) take();
  }

  void finish() override {
    take();
    expect("permit_limit", taken <= 2);
    expect("new_rate_applies", permits.look(time).next_in <= after);
  }
};

constexpr limits changing{.preemptions = 2, .random_runs = 500, .reconfigures = true};
constexpr limits changing_little{.preemptions = 4, .random_runs = 500, .reconfigures = true};

constexpr std::array all{
    plan{"from a count to a run", make<window_changes, few_calls, in_a_row, 1>, changing},
    plan{"a count window grows", make<window_changes, few_calls, many_calls, 1>, changing},
    plan{"from a run to a time window", make<window_changes, in_a_row, long_time, 1>, changing},
    plan{"a time window grows", make<window_changes, short_time, long_time, 1>, changing},
    plan{"tripped during a change", make<window_changes, in_a_row, few_calls, 2>, changing},
    plan{"the criteria change twice", make<criteria_change>, changing},
    plan{"the threshold falls", make<threshold_falls>, changing},
    plan{"more probes", make<more_probes>, changing},
    plan{"the listener changes twice", make<listener_changes>, changing_little},
    plan{"the rate rises", make<rate_changes, true>, changing_little},
    plan{"the rate falls", make<rate_changes, false>, changing_little},
};

}  // namespace

std::span<const plan> plans() {
  return all;
}

}  // namespace model
