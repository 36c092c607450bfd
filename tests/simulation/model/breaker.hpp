// The reference circuit breaker: it keeps every result since it closed, and counts them again each time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "simulation/trace.hpp"

namespace simulation::model {

/// `from + length`, which may be forever.
inline duration later(duration from, duration length) {
  return length >= forever - from ? forever : from + length;
}

class breaker {
 public:
  struct permit {
    std::optional<rejection> refusal{};
    int era = -1;  ///< counts only if this is still the breaker's
    duration started{};
  };

  explicit breaker(const breaker_plan& plan) : plan_(plan) {}

  permit admit(duration now) {
    fail_overdue_probe(now);
    if (forced_) return state_ == circuit_state::open ? refused({}) : permit{};
    if (state_ == circuit_state::open) {
      if (now < probe_from_) return refused(probe_from_ - now);
      become(circuit_state::half_open);
    }
    if (state_ == circuit_state::half_open) {
      if (std::ssize(probe_starts_) == plan_.probes) return refused({});
      probe_starts_.insert(now);
    }
    return {.era = era_, .started = now};
  }

  void complete(const permit& held, verdict_kind result, duration now) {
    if (held.era == era_) fail_overdue_probe(now);
    if (held.era != era_) return;
    if (state_ == circuit_state::half_open) probe_starts_.erase(probe_starts_.find(held.started));
    if (result == verdict_kind::ignored || result == verdict_kind::again) return;

    const sample next{.at = now,
                      .failed = result != verdict_kind::success,
                      .slow = plan_.slower_than && now - held.started > *plan_.slower_than};
    samples_.insert(samples_.begin(), next);
    if (state_ == circuit_state::closed) {
      if (should_trip(now)) open(now);
    } else if (next.failed || next.slow) {
      open(now);
    } else if (std::ssize(samples_) == plan_.successes_to_close) {
      become(circuit_state::closed);
    }
  }

  void control(meddling_kind order, duration now) {
    fail_overdue_probe(now);
    become(order == meddling_kind::force_open ? circuit_state::open : circuit_state::closed);
    forced_ = order != meddling_kind::reset;
  }

  [[nodiscard]] breaker_seen look(duration now) const {
    breaker current = *this;
    current.fail_overdue_probe(now);
    if (forced_) return {.state = state_, .forced = true};
    if (current.state_ == circuit_state::closed) return window(now);
    if (current.state_ == circuit_state::half_open) {
      return {.state = circuit_state::half_open, .probes = static_cast<int>(probe_starts_.size())};
    }
    return {.state = circuit_state::open, .retry_after = std::max(current.probe_from_, now) - now};
  }

  /// Those since this was last asked.
  std::vector<circuit_transition> take_transitions() { return std::exchange(transitions_, {}); }

 private:
  struct sample {
    duration at;
    bool failed;
    bool slow;
  };

  [[nodiscard]] permit refused(duration retry_after) const {
    if (plan_.observe_only && !forced_) return {};
    return {.refusal = rejection{errc::circuit_open, retry_after}};
  }

  void become(circuit_state next) {
    if (next != state_) transitions_.push_back({state_, next});
    state_ = next;
    ++era_;
    samples_.clear();
    probe_starts_.clear();
  }

  void open(duration when) {
    if (state_ == circuit_state::half_open && plan_.growth) {
      const std::chrono::duration<double, std::nano> grown = open_time_ * *plan_.growth;
      open_time_ = std::min(std::chrono::round<duration>(grown), plan_.growth_cap);
    } else {
      open_time_ = plan_.open_for;
    }
    probe_from_ = when + open_time_;
    become(circuit_state::open);
  }

  void fail_overdue_probe(duration now) {
    if (probe_starts_.empty()) return;
    const duration due = later(*probe_starts_.begin(), plan_.probe_timeout);
    if (due <= now) open(due);
  }

  [[nodiscard]] breaker_seen window(duration now) const {
    const duration bucket = plan_.span / 10;
    const bool run = plan_.trip == trip_kind::consecutive;
    breaker_seen seen;
    for (const sample& past : samples_) {
      if (run && !past.failed && !past.slow) break;
      if (plan_.trip == trip_kind::count_window && seen.calls == plan_.count) break;
      if (plan_.trip == trip_kind::time_window && now / bucket - past.at / bucket >= 10) break;
      ++seen.calls;
      if (past.failed || run) ++seen.failures;
      if (past.slow && !run) ++seen.slow_calls;
    }
    return seen;
  }

  [[nodiscard]] bool should_trip(duration now) const {
    const breaker_seen seen = window(now);
    if (plan_.trip == trip_kind::consecutive) return seen.failures >= plan_.count;
    const int usual_min = plan_.trip == trip_kind::count_window ? std::min(20, plan_.count) : 20;
    return seen.calls >= plan_.min_calls.value_or(usual_min) &&
           (100 * seen.failures >= plan_.failure_percent * seen.calls ||
            100 * seen.slow_calls >= plan_.slow_percent * seen.calls);
  }

  breaker_plan plan_;
  circuit_state state_ = circuit_state::closed;
  bool forced_ = false;
  int era_ = 0;
  std::vector<sample> samples_;  // newest first
  std::multiset<duration> probe_starts_;
  duration open_time_{};
  duration probe_from_{};
  std::vector<circuit_transition> transitions_;
};

}  // namespace simulation::model
