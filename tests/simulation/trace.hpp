// All that user code can see of a scenario being played, in order. The library's trace must equal the
// model's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "simulation/scenario.hpp"

namespace simulation {

/// A call's result so far. Values and exceptions are known by their ids, and zero is none.
struct result_seen {
  verdict_kind judged = verdict_kind::success;
  std::optional<errc> code{};
  int exception = 0;
  int attempts = 0;
  stop_reason why_stopped = stop_reason::none;
  bool operator==(const result_seen&) const = default;
};

struct outcome_seen {
  result_seen result;
  int value;
  duration retry_after;
  bool maybe_applied;
  bool from_fallback;
  bool operator==(const outcome_seen&) const = default;
};

struct call_began {
  std::size_t call;
  bool operator==(const call_began&) const = default;
};

struct call_ended {
  outcome_seen outcome;
  bool operator==(const call_ended&) const = default;
};

struct attempt_began {
  int attempt;
  duration deadline;
  bool idempotent;
  bool has_key;
  bool operator==(const attempt_began&) const = default;
};

struct attempt_ended {
  duration stopped_at;  ///< when the stop token fired, if the operation obeys it
  bool operator==(const attempt_ended&) const = default;
};

struct event_heard {
  std::size_t stack;
  event_kind kind;
  duration length;
  result_seen result;  ///< only `attempts`, unless `describes_result(kind)`
  circuit_transition transition;
  bool operator==(const event_heard&) const = default;
};

constexpr bool describes_result(event_kind kind) {
  return kind != event_kind::queued && kind != event_kind::circuit_changed;
}

struct transition_heard {
  std::size_t breaker;
  circuit_transition transition;
  bool operator==(const transition_heard&) const = default;
};

struct fallback_asked {
  std::size_t fallback;
  outcome_seen failed;
  bool operator==(const fallback_asked&) const = default;
};

struct gate_asked {
  std::size_t gate;
  duration deadline;
  bool operator==(const gate_asked&) const = default;
};

struct gate_told {
  std::size_t gate;
  int permit;
  verdict_kind result;
  bool operator==(const gate_told&) const = default;
};

/// A breaker's or a limiter's answer to a request made by hand.
struct permit_asked {
  std::optional<rejection> refusal;
  bool operator==(const permit_asked&) const = default;
};

/// Someone else's stay at a bulkhead is over.
struct rival_left {
  bool held_permit;
  bool operator==(const rival_left&) const = default;
};

struct breaker_seen {
  circuit_state state = circuit_state::closed;
  bool forced = false;
  std::int64_t calls = 0;
  std::int64_t failures = 0;
  std::int64_t slow_calls = 0;
  int probes = 0;
  duration retry_after{};
  bool operator==(const breaker_seen&) const = default;
};

struct bulkhead_seen {
  int in_use;
  int queued;
  bool operator==(const bulkhead_seen&) const = default;
};

struct limiter_seen {
  int available;
  duration retry_after;
  bool operator==(const limiter_seen&) const = default;
};

struct budget_seen {
  std::int64_t available;
  bool operator==(const budget_seen&) const = default;
};

/// An invariant does not hold. The model never notes one, so the traces differ here.
struct broken {
  std::string_view rule;
  bool operator==(const broken&) const = default;
};

using sight = std::variant<call_began, call_ended, attempt_began, attempt_ended, event_heard,
                           transition_heard, fallback_asked, gate_asked, gate_told, permit_asked, rival_left,
                           breaker_seen, bulkhead_seen, limiter_seen, budget_seen, broken>;

struct entry {
  duration at;
  sight what;
  bool operator==(const entry&) const = default;
};

using trace = std::vector<entry>;

/// How calls are made.
enum class driver { blocking, async };

/// What the library does.
trace play(const scenario& plan, driver how);

/// What it should do. Only jitter is taken from `actual`, and only within the backoff's bounds.
trace predict(const scenario& plan, const trace& actual);

}  // namespace simulation
