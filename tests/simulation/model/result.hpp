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
  verdict_kind blame = verdict_kind::success;  ///< what gates hear; `ignored` if the failure is local
  bool from_fallback = false;

  [[nodiscard]] bool ok() const { return judged.is_success(); }
};

inline result judged_as(const ending& end, verdict judged) {
  result made{.judged = judged, .blame = judged.kind()};
  (end.thrown ? made.exception : made.value) = end;
  return made;
}

inline result refused(rejection why, const std::optional<ending>& cause) {
  return {.exception = cause,
          .code = why.code,
          .judged = verdict::not_sent(why.retry_after),
          .blame = verdict_kind::ignored};
}

inline result cancelled(const std::optional<ending>& cause) {
  return {.exception = cause,
          .code = errc::cancelled,
          .judged = verdict::ignored(),
          .blame = verdict_kind::ignored};
}

/// An attempt that ends in `end` because a call inside it was rejected. Only a timeout counts.
inline result nested_rejection(const ending& end, errc code, duration retry_after) {
  result made = judged_as(end, verdict::transient(retry_after));
  if (code != errc::timed_out) made.blame = verdict_kind::ignored;
  return made;
}

/// A thrown rejection is judged as one. For all else the classifier decides if there is one, or the defaults.
inline result classified(const ending& end, const stack_plan& stack) {
  if (end.id < 0) return nested_rejection(end, static_cast<errc>(-end.id), end.looks.retry_after());
  if (end.thrown ? stack.classifies_exceptions : stack.classifies_values()) {
    return end.baffles_classifier ? judged_as(classifier_error, verdict::ignored())
                                  : judged_as(end, end.looks);
  }
  return judged_as(end, !end.thrown && end.looks.is_success() ? verdict::success() : verdict::transient());
}

/// An attempt that ends in `end` passes on the verdict of a call inside it.
inline result passed_on(const ending& end, const result& inner, bool maybe_applied) {
  const duration hint = inner.judged.retry_after();
  if (inner.code) return nested_rejection(end, *inner.code, hint);
  const bool sent_earlier = inner.judged.kind() == verdict_kind::not_sent && maybe_applied;
  return judged_as(end, sent_earlier ? verdict::transient(hint) : inner.judged);
}

/// What `outcome::value` returns or throws.
inline ending value_of(const result& inner) {
  if (inner.code) return {.id = id_of(*inner.code), .thrown = true, .looks = inner.judged};
  return inner.value ? *inner.value : *inner.exception;
}

}  // namespace simulation::model
