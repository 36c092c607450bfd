// What passes between a call and the attempt that it is nested in, as the call begins and ends.
#pragma once

#include "seawall/core/call_notes.hpp"
#include "seawall/engine/frame.hpp"

namespace seawall::detail {

/// Whether attempts of this call or an ancestor can overlap, or be left behind.
inline bool has_notes_above(const call_scope& call) noexcept {
  for (const call_scope* each = &call; each != nullptr; each = each->parent) {
    if (each->notes.load() != nullptr) return true;
  }
  return false;
}

/// For a call that is neither idempotent nor keyed. False if another attempt of an ancestor has made such a
/// call. Throws if there is no memory.
SEAWALL_COLD bool claim_effect(call_scope& call) {
  return !has_notes_above(call) || call.own_notes().claim_ancestors();
}

/// The call has ended. Returns what its parent must know, as `child_news`.
SEAWALL_NOINLINE unsigned news_for_parent(frame& call) noexcept {
  call_record& result = call.result;
  if (call_notes* const notes = call.notes()) {
    // Asked first: a child that has ended has made its claims.
    if (notes->has_running_child()) result.maybe_applied = true;
    call.recall();
    // Whoever makes the call again does not know which endpoint has asked for what.
    if (result.has(fact::may_pass))
      result.retry_after = larger(result.retry_after, notes->endpoints.longest_pause(call.now()));
    notes->end(result.maybe_applied);
  }
  result.only_once = !call.is_safe_to_repeat();
  const bool retried_in_vain = !result.ok() && (result.retried || result.nested_retried);
  return (retried_in_vain ? child_news::retried : 0) | (result.only_once ? child_news::only_once : 0);
}

}  // namespace seawall::detail
