// What one layer of the model hands to the next one out, and the rules for judging an attempt.
#pragma once

#include <optional>

#include "simulation/trace.hpp"

namespace simulation::model {

struct result {
  std::optional<ending> value{};
  std::optional<ending> exception{};  ///< beside a code, its cause
  std::optional<errc> code{};
  verdict judged = verdict::success();
  verdict_kind blame =
      verdict_kind::success;  ///< what gates hear; `ignored` if the dependency is not to blame
  bool local = false;         ///< this side stopped it
  bool invited = false;       ///< the dependency asked for it again
  bool only_once = false;     ///< a call inside it has had an effect that it must not repeat
  bool from_fallback = false;

  [[nodiscard]] bool ok() const { return judged.is_success(); }
};

inline result judged_as(const ending& end, verdict judged) {
  const bool invited = judged.kind() == verdict_kind::again;
  result made{.judged = judged, .blame = invited ? verdict_kind::ignored : judged.kind(), .invited = invited};
  (end.thrown ? made.exception : made.value) = end;
  return made;
}

inline result refused(rejection why, const std::optional<ending>& cause) {
  return {.exception = cause,
          .code = why.code,
          .judged = verdict::not_sent(why.retry_after),
          .blame = verdict_kind::ignored,
          .local = true};
}

inline result cancelled(const std::optional<ending>& cause) {
  return {.exception = cause,
          .code = errc::cancelled,
          .judged = verdict::ignored(),
          .blame = verdict_kind::ignored,
          .local = true};
}

inline bool had_no_effect(const result& made) {
  return made.judged.kind() == verdict_kind::not_sent || made.judged.kind() == verdict_kind::again;
}

inline bool is_blamed(const result& made) {
  return made.blame != verdict_kind::success && made.blame != verdict_kind::ignored;
}

/// The same result, of an attempt that may have taken effect after all.
inline result with_effect(result made) {
  if (!had_no_effect(made)) return made;
  made.judged = verdict::transient(made.judged.retry_after());
  if (is_blamed(made)) made.blame = verdict_kind::transient;
  return made;
}

/// An attempt that ends in `end` because a call inside it was rejected. Only a timeout can count.
inline result nested_rejection(const ending& end, const result& inner) {
  result made = judged_as(end, verdict::transient(inner.judged.retry_after()));
  made.local = inner.code != errc::timed_out;
  if (made.local || !is_blamed(inner)) made.blame = verdict_kind::ignored;
  made.only_once = inner.only_once;
  return made;
}

/// The classifier decides if there is one, or the defaults.
inline result classified(const ending& end, const stack_plan& stack) {
  if (end.thrown ? stack.classifies_exceptions : stack.classifies_values()) {
    return end.baffles_classifier ? judged_as(classifier_error, verdict::ignored())
                                  : judged_as(end, end.looks);
  }
  return judged_as(end, !end.thrown && end.looks.is_success() ? verdict::success() : verdict::transient());
}

/// An attempt that ends in `end` passes on the verdict of a call inside it.
inline result passed_on(const ending& end, const result& inner, bool maybe_applied) {
  if (inner.code) return nested_rejection(end, inner);
  result made = judged_as(end, inner.judged);
  if (!inner.ok()) {
    made.blame = is_blamed(inner) ? inner.blame : verdict_kind::ignored;
    made.local = inner.local;
    made.invited = inner.invited;
    made.only_once = inner.only_once;
  }
  return maybe_applied ? with_effect(made) : made;
}

/// User code threw in place of a result, whose verdict stands.
inline result thrown_instead(const ending& error, result failed) {
  failed.value = std::nullopt;
  failed.code = std::nullopt;
  failed.from_fallback = false;
  failed.exception = error;
  return failed;
}

/// A substitute that fails says nothing new about the dependency.
inline result failed_instead(result made, const result& failed) {
  made.blame = !is_blamed(failed) ? verdict_kind::ignored
               : is_blamed(made)  ? made.blame
                                  : verdict_kind::transient;
  made.local = failed.local;
  made.invited = failed.invited;
  return made;
}

/// The same result, which may be repeated no sooner than after `pause`.
inline result paused(result made, duration pause) {
  if (!made.judged.may_repeat() || made.judged.retry_after() >= pause) return made;
  const verdict_kind kind = made.judged.kind();
  made.judged = kind == verdict_kind::again      ? verdict::again(pause)
                : kind == verdict_kind::not_sent ? verdict::not_sent(pause)
                                                 : verdict::transient(pause);
  return made;
}

/// What `outcome::value` returns or throws.
inline ending value_of(const result& inner) {
  if (inner.code) return {.id = id_of(*inner.code), .thrown = true, .looks = inner.judged};
  return inner.value ? *inner.value : *inner.exception;
}

}  // namespace simulation::model
