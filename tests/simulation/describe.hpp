// Scenarios and traces as text, for the report on a failing seed.
#pragma once

#include <cstddef>
#include <optional>
#include <ostream>
#include <string_view>
#include <type_traits>
#include <variant>

#include "simulation/trace.hpp"

namespace simulation {

class printer {
 public:
  explicit printer(std::ostream& out) : out_(out) { out_ << std::boolalpha; }

  void stacks(const scenario& plan) {
    for (std::size_t index = 0; index < plan.stacks.size(); ++index) {
      const stack_plan& stack = plan.stacks[index];
      say("\nstack", index, shapes[stack.shape], "classifies_exceptions", stack.classifies_exceptions);
      for (const layer& next : stack.layers) {
        say("\n ", next.kind, next.index);
        if (next.kind == 'R') put(plan.retries[next.index]);
        if (next.kind == 'T') put(plan.timeouts[next.index]);
        if (next.kind == 'C') put(plan.breakers[next.index]);
        if (next.kind == 'B') put(plan.bulkheads[next.index]);
        if (next.kind == 'L') put(plan.limiters[next.index]);
      }
    }
    for (const budget_plan& each : plan.budgets) put(each);
  }

  void line(std::string_view label, const scenario& plan, const entry& seen) {
    out_ << '\n';
    say(label, seen.at);
    std::visit([this](const auto& what) { this->put(what); }, seen.what);
    if (const auto* began = std::get_if<call_began>(&seen.what)) put(plan.calls[began->call]);
  }

 private:
  template <class... Parts>
  void say(const Parts&... parts) {
    ((put(parts), out_ << ' '), ...);
  }

  template <class T>
  void put(const T& plain) {
    if constexpr (requires { seawall::to_string(plain); }) {
      out_ << seawall::to_string(plain);
    } else if constexpr (std::is_enum_v<T>) {
      out_ << static_cast<int>(plain);
    } else {
      out_ << plain;
    }
  }

  template <class T>
  void put(const std::optional<T>& maybe) {
    if (maybe) return put(*maybe);
    out_ << '-';
  }

  void put(duration length) {
    if (length == forever) return put("forever");
    out_ << std::chrono::duration<double, std::milli>(length).count() << "ms";
  }

  void put(verdict it) { say(it.kind(), it.retry_after()); }
  void put(rejection it) { say(it.code, it.retry_after); }
  void put(circuit_transition it) { say(it.from, "to", it.to); }
  void put(const timeout_plan& it) { say(it.limit, "keep_late_value", it.keep_late_value); }
  void put(const bulkhead_plan& it) { say(it.max_concurrent, "queue", it.max_queued, it.max_wait); }
  void put(const limiter_plan& it) { say(it.permits, "per", it.per, "burst", it.burst, it.max_wait); }
  void put(const budget_plan& it) { say("\nbudget", it.percent, "% of", it.recent_calls, it.min_per_second); }

  void put(const retry_plan& it) {
    say(it.max_attempts, "backoff_kind", it.backoff, it.base, it.cap, "throws_at", it.throws_at,
        "max_retry_after", it.max_retry_after, "max_elapsed", it.max_elapsed, "rejections",
        it.retry_rejections, "nested", it.retry_nested, "budget", it.budget);
  }

  void put(const breaker_plan& it) {
    say("trip_kind", it.trip, it.count, it.span, it.failure_percent, "% min_calls", it.min_calls, "slow",
        it.slower_than, it.slow_percent, "% open_for", it.open_for, "growth", it.growth, it.growth_cap,
        "probes", it.probes, it.probe_timeout, "to_close", it.successes_to_close, "observe_only",
        it.observe_only);
  }

  void put(const call_plan& it) {
    say("on stack", it.stack);
    if (it.has_options) {
      say("parent", it.names_parent, "deadline", it.deadline_after, "cancel", it.cancel_after, it.cancel_on);
    }
    for (const attempt_plan& each : it.attempts) {
      say("\n              script: nested", each.nested_call, "use", each.use, "takes", each.takes, "obeys",
          each.obeys_stop_token, "reports", each.reports, each.end.thrown ? "throws" : "returns", each.end.id,
          each.end.looks, "baffles", each.end.baffles_classifier);
    }
  }

  void put(const result_seen& it) {
    say(it.judged, "code", it.code, "exception", it.exception, "attempts", it.attempts, "why_stopped",
        it.why_stopped);
  }

  void put(const outcome_seen& it) {
    say(it.result, "value", it.value, "retry_after", it.retry_after, "maybe_applied", it.maybe_applied,
        "from_fallback", it.from_fallback);
  }

  void put(const attempt_began& it) {
    say("attempt", it.attempt, "deadline", it.deadline, "idempotent", it.idempotent, "key", it.has_key);
  }

  void put(const event_heard& it) {
    say("event on stack", it.stack, it.kind, it.length, it.result);
    if (it.transition != circuit_transition{}) put(it.transition);
  }

  void put(const breaker_seen& it) {
    say("breaker is", it.state, "forced", it.forced, "calls", it.calls, "failures", it.failures, "slow",
        it.slow_calls, "probes", it.probes, "retry_after", it.retry_after);
  }

  void put(const call_began& it) { say("call", it.call); }
  void put(const call_ended& it) { say("call ends", it.outcome); }
  void put(const attempt_ended& it) { say("attempt ends; stopped at", it.stopped_at); }
  void put(const transition_heard& it) { say("breaker", it.breaker, it.transition); }
  void put(const fallback_asked& it) { say("fallback", it.fallback, "answers", it.failed); }
  void put(const gate_asked& it) { say("gate", it.gate, "is asked; deadline", it.deadline); }
  void put(const gate_told& it) { say("gate", it.gate, "permit", it.permit, "is told", it.result); }
  void put(const permit_asked& it) { say("permit by hand; refusal", it.refusal); }
  void put(const rival_left& it) { say("rival leaves; held a permit", it.held_permit); }
  void put(const bulkhead_seen& it) { say("bulkhead has", it.in_use, "in use and", it.queued, "queued"); }
  void put(const limiter_seen& it) { say("limiter has", it.available, "retry_after", it.retry_after); }
  void put(const budget_seen& it) { say("budget has", it.available); }
  void put(const broken& it) { say("BROKEN:", it.rule); }

  std::ostream& out_;
};

}  // namespace simulation
