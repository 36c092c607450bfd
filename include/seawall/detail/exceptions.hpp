// Throwing and catching, for builds with and without exceptions.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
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

/// Returns `body()`, or if that throws, `handler()`, which runs inside the catch clause.
template <class Body, class Handler>
SEAWALL_INLINE auto try_or_handle(Body&& body, [[maybe_unused]] Handler&& handler) -> decltype(body()) {
#ifdef __cpp_exceptions
  try {
    return body();
  } catch (...) {
    return handler();
  }
#else
  return body();
#endif
}

/// The unwinding of a cancelled POSIX thread is no C++ exception, and must not be stopped. Inside a catch
/// clause that has met it, this lets it go on.
[[noreturn]] SEAWALL_COLD void resume_unwinding() {
#ifdef __cpp_exceptions
  throw;
#else
  std::abort();
#endif
}

/// Inside a catch clause, what was caught.
SEAWALL_COLD std::exception_ptr caught() {
  std::exception_ptr error = std::current_exception();
  if (!error) resume_unwinding();
  return error;
}

/// Room for an exception, which costs nothing until one is caught. What is captured must be taken.
class caught_exception {
 public:
  /// Inside a catch clause. False if `resume_unwinding` is due.
  SEAWALL_COLD bool capture() noexcept {
    return *::new (room_) std::exception_ptr(std::current_exception()) != nullptr;
  }

  std::exception_ptr take() noexcept {
    return std::exchange(*std::launder(reinterpret_cast<std::exception_ptr*>(room_)), nullptr);
  }

 private:
  alignas(std::exception_ptr) unsigned char room_[sizeof(std::exception_ptr)];
};

/// What `body()` throws, or null.
template <class Body>
SEAWALL_INLINE std::exception_ptr exception_from(Body&& body) {
  return try_or_handle(
      [&] {
        static_cast<void>(body());
        return std::exception_ptr();
      },
      caught);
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
