// The rules that every call keeps, whatever its policies and their order.
#pragma once

#include <algorithm>

#include "simulation/crowd/stack.hpp"

namespace simulation::crowd {

class call_rules {
 public:
  call_rules(record& all, const stack& policies, const call& made)
      : all_(all), stack_(policies), made_(made) {}

  void check() {
    const auto ends = std::count_if(made_.events.begin(), made_.events.end(), [](const heard& happened) {
      return happened.kind == event_kind::call_succeeded || happened.kind == event_kind::call_failed;
    });
    require(made_.outcomes == (made_.abandoned ? 0 : 1) && ends == 1,
            "a call has exactly one outcome, and one event for it");
    for (const pass& each : made_.passes) require(each.ended.at != forever, "what goes in comes out");
    if (all_.broken) return;
    require(made_.gave.same_as(made_.passes.front().gave), "the caller gets the outermost policy's result");
    for (const pass& each : made_.passes) {
      check_result(each);
      check_times(each);
    }
    for (const attempt& each : made_.attempts) check_attempt(each);
    check_totals();
  }

 private:
  void require(bool holds, std::string_view rule) { all_.require(holds, rule, &made_); }

  void check_result(const pass& through) {
    const result& gave = through.gave;
    require(gave.has_value ? !gave.is_rejection() : !gave.ok() && (gave.is_rejection() || gave.exception),
            "a result is a value, an exception or a rejection");
    require(!gave.ok() || !gave.exception, "a success has no exception");
    require(gave.code != errc::cancelled || through.cancelled, "only a call that was cancelled ends so");
    require((gave.value == fallback_value) == gave.from_fallback,
            "a fallback's value, and no other, is marked so");
    require((!gave.stale || gave.from_cache) && (!gave.from_cache || gave.ok()),
            "what a cache serves is a success");
    const bool own = std::any_of(made_.attempts.begin(), made_.attempts.end(),
                                 [&](const attempt& each) { return each.value == gave.value; });
    require(!gave.ok() || own || gave.from_fallback || gave.from_cache, "another call's value is marked so");
  }

  void check_times(const pass& through) {
    if (through.outer != nullptr && !stack_.subjects[through.level - 1]->sets_a_deadline()) {
      require(through.deadline == through.outer->deadline, "the deadline is handed inward");
    }
    if (through.level == stack_.subjects.size()) return;
    duration latest = std::max(through.began.at, std::min(through.deadline, made_.cancel_at));
    for (const pass* inside : through.inner) latest = std::max(latest, inside->ended.at);
    require(through.ended.at <= latest, "no policy waits past the deadline or a cancellation");
  }

  void check_attempt(const attempt& one) {
    const pass& in = *one.in;
    require(in.could_start() && in.began < made_.ended, "nothing starts when the call is over");
    const duration must_stop = std::min({in.deadline, made_.cancel_at, made_.ended.at});
    require(in.ended.at <= must_stop || one.stopped.at <= must_stop,
            "an attempt is stopped at its deadline, at a cancellation, and when it has lost");
    require(one.stopped.at >= in.deadline || in.cancelled, "an attempt is not stopped without a reason");
    require(made_.gave.maybe_applied || (one.unsent && in.ended < made_.ended), "no effect is hidden");
    if (made_.repeatable()) return;
    for (const attempt& other : made_.attempts) {
      require(!(other.in->began < in.began) || (other.unsent && other.in->ended < in.began),
              "a call that is not idempotent runs again only after not_sent");
    }
  }

  void check_totals() {
    // The innermost pass in which the count rose has made the attempt: the operation's, or a fault
    // injector's.
    const auto attempts = std::count_if(made_.passes.begin(), made_.passes.end(), [](const pass& each) {
      return each.inner.empty() && each.gave.attempts > each.attempts_before;
    });
    require(made_.gave.attempts == attempts, "attempts() counts every attempt");
  }

  record& all_;
  const stack& stack_;
  const call& made_;
};

}  // namespace simulation::crowd
