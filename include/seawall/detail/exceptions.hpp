// Throwing and catching, for builds with and without exceptions.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

#include "seawall/detail/attributes.hpp"

namespace seawall::detail {

/// Throws `error`. Built without exceptions, prints its message and aborts.
template <class Error>
[[noreturn]] void raise(const Error& error) {
#ifdef __cpp_exceptions
  throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
#else
  std::fprintf(stderr, "%s\n", error.what());
  std::abort();
#endif
}

/// Returns `body()`, or `handler(exception)` if that throws. The unwinding of a cancelled POSIX thread
/// is no C++ exception, and must not be stopped: it passes through.
template <class Body, class Handler>
SEAWALL_INLINE auto try_or(Body&& body, [[maybe_unused]] Handler&& handler) -> decltype(body()) {
#ifdef __cpp_exceptions
  try {
    return body();
  } catch (...) {
    std::exception_ptr error = std::current_exception();
    if (!error) throw;
    return handler(std::move(error));
  }
#else
  return body();
#endif
}

/// What `body()` throws, or null.
template <class Body>
SEAWALL_INLINE std::exception_ptr exception_from(Body&& body) {
  return try_or(
      [&] {
        static_cast<void>(body());
        return std::exception_ptr();
      },
      [](std::exception_ptr error) { return error; });
}

/// Runs user code whose failure must not change the call's result.
template <class Body>
SEAWALL_INLINE void ignoring_exceptions(Body&& body) {
  static_cast<void>(exception_from(body));
}

/// Returns `visit(e)` if `error` holds an `Error e`, and `otherwise` if it doesn't.
template <class Error, class Result, class Visit>
Result visit_exception([[maybe_unused]] const std::exception_ptr& error, [[maybe_unused]] Visit&& visit,
                       Result otherwise) {
#ifdef __cpp_exceptions
  try {
    std::rethrow_exception(error);
  } catch (const Error& caught) {
    return visit(caught);
  } catch (...) {
    return otherwise;
  }
#else
  return otherwise;
#endif
}

}  // namespace seawall::detail
