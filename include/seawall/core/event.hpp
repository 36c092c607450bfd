// What a pipeline tells its listeners: one event for each decision.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string_view>

#include "seawall/core/errors.hpp"
#include "seawall/core/time.hpp"
#include "seawall/core/verdict.hpp"

namespace seawall {

enum class circuit_state : std::uint8_t { closed, open, half_open };

[[nodiscard]] constexpr std::string_view to_string(circuit_state state) noexcept {
  switch (state) {
    case circuit_state::closed: return "closed";
    case circuit_state::open: return "open";
    case circuit_state::half_open: return "half_open";
  }
  return "unknown";
}

struct circuit_transition {
  circuit_state from = circuit_state::closed;
  circuit_state to = circuit_state::closed;

  friend bool operator==(const circuit_transition&, const circuit_transition&) = default;
};

enum class event_kind : std::uint8_t {
  attempt_failed,   ///< the operation ran, and its verdict was not a success
  retry_scheduled,  ///< `duration` is the wait
  retry_stopped,    ///< see `why_stopped`
  rejected,         ///< a policy refused the call; `duration` is its `retry_after`
  queued,           ///< the call waits for a permit; `duration` is for how long, if that is known
  timed_out,        ///< `duration` is the timeout that expired, or zero for the caller's own deadline
  circuit_changed,  ///< see `transition`
  fallback_used,    ///< describes the failure that the fallback is about to answer
  call_succeeded,
  call_failed,
  limit_changed,  ///< an adaptive limit moved; see `limit`
};

[[nodiscard]] constexpr std::string_view to_string(event_kind kind) noexcept {
  switch (kind) {
    case event_kind::attempt_failed: return "attempt_failed";
    case event_kind::retry_scheduled: return "retry_scheduled";
    case event_kind::retry_stopped: return "retry_stopped";
    case event_kind::rejected: return "rejected";
    case event_kind::queued: return "queued";
    case event_kind::timed_out: return "timed_out";
    case event_kind::circuit_changed: return "circuit_changed";
    case event_kind::fallback_used: return "fallback_used";
    case event_kind::call_succeeded: return "call_succeeded";
    case event_kind::call_failed: return "call_failed";
    case event_kind::limit_changed: return "limit_changed";
  }
  return "unknown";
}

/// `verdict`, `code`, `why_stopped` and `exception` describe the call's result so far.
struct event {
  event_kind kind = event_kind::call_succeeded;
  std::string_view pipeline{};  ///< valid while the pipeline lives
  int attempt = 0;              ///< how many attempts have started
  seawall::duration duration{};
  verdict_kind verdict = verdict_kind::success;
  std::optional<errc> code{};
  stop_reason why_stopped = stop_reason::none;
  std::exception_ptr exception{};
  circuit_transition transition{};
  int limit = 0;  ///< the new one
};

}  // namespace seawall
