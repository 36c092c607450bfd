// The verdict on a result when neither `context::report` nor a classifier gives one.
#pragma once

#include <concepts>
#include <exception>
#include <optional>
#include <system_error>
#include <type_traits>

#include "seawall/core/errors.hpp"
#include "seawall/core/outcome.hpp"
#include "seawall/core/verdict.hpp"

namespace seawall {

/// Specialize this to teach every pipeline a result type:
///
///     template <> struct seawall::result_traits<reply> {
///       static seawall::verdict classify(const reply& r) { ... }
///     };
template <class T>
struct result_traits {
  using unspecialized = void;
};

namespace detail {

/// A call made inside an attempt was rejected. If that was local, the dependency was not to blame.
constexpr verdict nested_rejection(rejection why) noexcept {
  const verdict failed = verdict::transient(why.retry_after);
  return is_local(why.code) ? stopped_here(failed) : failed;
}

/// The verdict on what an operation threw, if that is a nested call's rejection.
inline std::optional<verdict> thrown_rejection(const std::exception_ptr& error) {
  const auto rejected = [](const rejected_error& why) {
    return nested_rejection({why.code(), why.retry_after()});
  };
  return visit_exception<rejected_error>(error, rejected, std::optional<verdict>());
}

template <class T>
concept expected_like = requires(const T& result) {
  { result.has_value() } -> std::convertible_to<bool>;
  result.error();
};

template <class T>
concept status_like = requires(const T& result) {
  { result.ok() } -> std::convertible_to<bool>;
};

template <class T>
constexpr verdict default_verdict([[maybe_unused]] const T& result) {
  if constexpr (!requires { typename result_traits<T>::unspecialized; }) {
    return result_traits<T>::classify(result);
  } else if constexpr (std::is_same_v<T, std::error_code>) {
    return result ? verdict::transient() : verdict::success();
  } else if constexpr (expected_like<T>) {
    return result.has_value() ? verdict::success() : verdict::transient();
  } else if constexpr (status_like<T>) {
    return result.ok() ? verdict::success() : verdict::transient();
  } else {
    return verdict::success();
  }
}

/// For a probe or a message's handler, which may also answer with a `bool` or a `verdict`. A pipeline takes
/// those for plain values.
template <class T>
constexpr verdict verdict_of_answer(const T& answer) {
  if constexpr (std::is_same_v<T, verdict>) {
    return answer;
  } else if constexpr (std::is_same_v<T, bool>) {
    return answer ? verdict::success() : verdict::transient();
  } else {
    return default_verdict(answer);
  }
}

}  // namespace detail

/// An operation that returns an inner pipeline's outcome passes its verdict on.
template <class T>
struct result_traits<outcome<T>> {
  static verdict classify(const outcome<T>& inner) noexcept {
    if (const auto why = inner.rejection()) return detail::nested_rejection(*why);
    const verdict last = inner.verdict();
    if (last.maybe_applied() || !inner.maybe_applied()) return last;
    const unsigned facts = detail::verdict_access::facts(last) & ~detail::fact::no_effect;
    return detail::verdict_access::make(verdict_kind::transient, last.retry_after(), facts);
  }
};

}  // namespace seawall
