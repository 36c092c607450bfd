// The shipped state machine on a still clock, with a count of the transitions that it reports.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "model/still_clock.hpp"
#include "seawall/policies/circuit_breaker/state_machine.hpp"

namespace model {

using namespace std::chrono_literals;

using seawall::circuit_state;
using seawall::verdict;
using seawall::detail::breaker_decision;
using seawall::detail::breaker_mode;

inline constexpr verdict success = verdict::success();
inline constexpr verdict failure = verdict::transient();
inline constexpr verdict ignored = verdict::ignored();

class breaker_rig {
 public:
  explicit breaker_rig(const seawall::circuit_breaker_options& options)
      : machine_(options, seawall::detail::clock_access::of(time_)) {}

  void advance(seawall::duration by) { time_.advance(by); }
  breaker_decision admit() { return machine_.admit(reporter{this}); }
  void force(breaker_mode mode) { machine_.force(mode, reporter{this}); }
  void hold_open() { machine_.hold_open(reporter{this}); }
  void release_hold() { machine_.release_hold(reporter{this}); }
  void close_if_unchanged() { machine_.close_since(machine_.current_generation(), reporter{this}); }
  void reconfigure(const seawall::circuit_breaker_options& options) { machine_.reconfigure(options); }
  void reset() { force(breaker_mode::closed); }

  void complete(const breaker_decision& decision, verdict result) {
    if (decision.admitted) machine_.complete(decision.ticket, result, reporter{this});
  }

  void call(verdict result, int times = 1) {
    for (int made = 0; made < times; ++made) complete(admit(), result);
  }

  /// A success, in the pieces that a pipeline's healthy path uses.
  void quick_success() {
    seawall::detail::state_word closed{};
    if (!machine_.admits_plainly(closed.bits)) return call(success);
    if (machine_.is_settled(closed) || machine_.record_plain_success(closed)) return;
    if (machine_.trips_after(closed, {})) machine_.trip(closed, reporter{this});
  }

  [[nodiscard]] seawall::circuit_breaker_snapshot snapshot() const { return machine_.snapshot(); }
  [[nodiscard]] circuit_state state() const { return snapshot().state; }

  /// Whether the breaker is closed, with just this in its window.
  [[nodiscard]] bool holds(std::int64_t calls, std::int64_t failures, std::int64_t slow = 0) const {
    const auto seen = snapshot();
    return seen.state == circuit_state::closed && seen.calls == calls && seen.failures == failures &&
           seen.slow_calls == slow;
  }

  [[nodiscard]] int reports(circuit_state from, circuit_state to) const { return reports_[index(from, to)]; }

 private:
  struct reporter {
    breaker_rig* rig;

    void operator()(seawall::circuit_transition change) const {
      ++rig->reports_[index(change.from, change.to)];
    }
  };

  static std::size_t index(circuit_state from, circuit_state to) {
    return static_cast<std::size_t>(from) * 3 + static_cast<std::size_t>(to);
  }

  still_clock time_;
  std::array<int, 9> reports_{};
  seawall::detail::state_machine machine_;
};

}  // namespace model
