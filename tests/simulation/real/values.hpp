// What scripted user code returns and throws, and how the trace reads it back.
#pragma once

#include <cstdlib>
#include <exception>
#include <memory>

#include "seawall/seawall.hpp"
#include "simulation/trace.hpp"

namespace simulation::real {

struct reply {
  ending end;
  std::shared_ptr<const void> counted;

  [[nodiscard]] bool ok() const { return end.looks.is_success(); }
};

using outcome = seawall::outcome<reply>;

struct scripted_error : std::exception {
  explicit scripted_error(const ending& given) : end(given) {}
  ending end;
};

[[noreturn]] inline void raise([[maybe_unused]] const ending& end) {
#ifdef __cpp_exceptions
  throw scripted_error(end);
#else
  std::abort();
#endif
}

inline ending ending_in([[maybe_unused]] const std::exception_ptr& error) {
#ifdef __cpp_exceptions
  try {
    if (error) std::rethrow_exception(error);
  } catch (const scripted_error& scripted) {
    return scripted.end;
  } catch (const seawall::rejected_error& rejected) {
    return {.id = id_of(rejected.code())};
  }
#endif
  return {};
}

inline verdict classify(const ending& end) {
  if (end.baffles_classifier) raise(classifier_error);
  return end.looks;
}

inline outcome_seen as_seen(const outcome& made) {
  result_seen result{.judged = made.verdict().kind(),
                     .exception = ending_in(made.exception()).id,
                     .attempts = made.attempts(),
                     .why_stopped = made.why_stopped()};
  const std::optional<rejection> why = made.rejection();
  if (why) result.code = why->code;
  return {result, made.has_value() ? made.value().end.id : 0,
          why ? why->retry_after : made.verdict().retry_after(), made.maybe_applied(), made.from_fallback()};
}

inline event_heard as_seen(std::size_t stack, const seawall::event& told) {
  result_seen result{.attempts = told.attempt};
  if (describes_result(told.kind)) {
    result = {told.verdict, told.code, ending_in(told.exception).id, told.attempt, told.why_stopped};
  }
  return {stack, told.kind, told.duration, result, told.transition};
}

}  // namespace simulation::real
