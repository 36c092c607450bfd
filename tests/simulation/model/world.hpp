// What the model's calls share: time, an agenda of things to come, the policies' state and the trace.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "simulation/model/breaker.hpp"
#include "simulation/model/buckets.hpp"
#include "simulation/model/bulkhead.hpp"
#include "simulation/model/fair_time.hpp"
#include "simulation/trace.hpp"

namespace simulation::model {

class world {
 public:
  world(const scenario& given, const trace& actual)
      : plan(given),
        breakers(given.breakers.begin(), given.breakers.end()),
        bulkheads(given.bulkheads.begin(), given.bulkheads.end()),
        limiters(given.limiters.begin(), given.limiters.end()),
        budgets(given.budgets.begin(), given.budgets.end()),
        fair_times(given.stacks.size()),
        gate_turns(given.gates.size()),
        fallback_turns(given.fallbacks.size()),
        actual_(actual) {}

  [[nodiscard]] duration now() const { return now_; }
  void note(const sight& what) { seen.push_back({now_, what}); }
  int new_name() { return ++names_; }

  /// The event that the library reported at this point, if it did.
  [[nodiscard]] const event_heard* actual_event() const {
    return seen.size() < actual_.size() ? std::get_if<event_heard>(&actual_[seen.size()].what) : nullptr;
  }

  /// Returns when `action` will run.
  duration schedule(duration wanted, std::function<void()> action) {
    return agenda_.emplace(free_instant(agenda_, wanted), std::move(action)).first->first;
  }

  /// Lets time pass until `limit`, or until `done`.
  void wait(duration limit, const std::function<bool()>& done) {
    while (!done()) {
      if (agenda_.empty() || agenda_.begin()->first > limit) {
        now_ = std::max(now_, limit);
        return;
      }
      const auto next = agenda_.extract(agenda_.begin());
      now_ = next.key();
      next.mapped()();
    }
  }

  void pass(duration length) {
    wait(now_ + length, [] { return false; });
  }

  void finish_agenda() {
    wait(forever, [&] { return agenda_.empty(); });
  }

  void inspect() {
    for (const breaker& each : breakers) note(each.look(now_));
    for (const bulkhead& each : bulkheads) note(each.look());
    for (const limiter& each : limiters) note(each.look(now_));
    for (const budget& each : budgets) note(each.look(now_));
  }

  /// Each of a breaker's new transitions goes to its own listener, and then to `also`.
  void announce(std::size_t index, const std::function<void(circuit_transition)>& also = {}) {
    for (const circuit_transition change : breakers[index].take_transitions()) {
      note(transition_heard{index, change});
      if (also) also(change);
    }
  }

  void meddle(const meddling& what) {
    if (what.kind == meddling_kind::breaker_permit) return hold_breaker_permit(what);
    if (what.kind == meddling_kind::bulkhead_permit) return hold_bulkhead_permit(what);
    if (what.kind == meddling_kind::rate_permit) return book_rate_permit(what);
    schedule(now_ + what.after, [this, &what] {
      breakers[what.target].control(what.kind, now_);
      announce(what.target);
    });
  }

  const scenario& plan;
  std::vector<breaker> breakers;
  std::vector<bulkhead> bulkheads;
  std::vector<limiter> limiters;
  std::vector<budget> budgets;
  std::vector<fair_time> fair_times;
  std::vector<int> gate_turns;
  std::vector<int> fallback_turns;
  trace seen;

 private:
  void hold_breaker_permit(const meddling& what) {
    const auto held = std::make_shared<breaker::permit>();
    const duration start = schedule(now_ + what.after, [this, &what, held] {
      *held = breakers[what.target].admit(now_);
      announce(what.target);
      note(permit_asked{held->refusal});
    });
    schedule(start + what.holds, [this, &what, held] {
      breakers[what.target].complete(*held, what.result.value_or(verdict::ignored()).kind(), now_);
      announce(what.target);
    });
  }

  void hold_bulkhead_permit(const meddling& what) {
    bulkhead& target = bulkheads[what.target];
    const int who = new_name();
    const duration start = schedule(now_ + what.after, [&target, who] { target.join(who); });
    schedule(start + what.holds, [this, &target, who] {
      note(rival_left{target.holds_permit(who)});
      target.leave(who);
    });
  }

  void book_rate_permit(const meddling& what) {
    limiter& target = limiters[what.target];
    const int who = new_name();
    const auto due = std::make_shared<duration>();
    const duration start = schedule(now_ + what.after, [this, &target, who, due] {
      const duration wait = target.look(now_).retry_after;
      if (!target.book(who, now_, forever)) return note(permit_asked{rejection{errc::rate_limited, wait}});
      *due = now_ + wait;
    });
    schedule(start + what.holds, [this, &target, who, due] {
      if (now_ < *due) target.give_back(who);
    });
  }

  const trace& actual_;
  duration now_{};
  std::map<duration, std::function<void()>> agenda_;
  int names_ = 0;
};

}  // namespace simulation::model
