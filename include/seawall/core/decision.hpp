// What a strategy answers when it is asked about a call. See <seawall/strategy.hpp>.
#pragma once

#include <cstdint>
#include <string_view>

#include "seawall/core/errors.hpp"
#include "seawall/core/time.hpp"
#include "seawall/detail/function.hpp"

namespace seawall {
namespace detail {

constexpr bool is_plain_name(std::string_view name) noexcept {
  for (const char c : name) {
    if (!(c >= 'a' && c <= 'z') && !(c >= '0' && c <= '9') && c != '_') return false;
  }
  return !name.empty() && name.size() <= 64;
}

/// Not constexpr, so that the compiler's error gives its name.
void a_name_is_1_to_64_lower_case_letters_digits_or_underscores();

enum class choice : std::uint8_t { run, finish, refuse, ask_again, give_up };

struct decided {
  choice next = choice::finish;
  errc code{};
  stop_reason reason = stop_reason::none;
  duration wait{};  ///< or a refusal's `retry_after`
  const char* event = nullptr;

  /// Whether there is no more to it than `usual`.
  [[nodiscard]] constexpr bool is_just(choice usual) const noexcept {
    return next == usual && wait == duration::zero() && event == nullptr;
  }
};

struct decision_access;

}  // namespace detail

/// The name of an event or a gauge: a literal of 1 to 64 lower-case letters, digits or underscores. So no
/// input can make the number of series grow.
struct literal_name {
  consteval literal_name(const char* literal) : text(literal) {
    if (!detail::is_plain_name(literal)) detail::a_name_is_1_to_64_lower_case_letters_digits_or_underscores();
  }

  const char* text;
};

/// What a policy's `gauges` is given: `write("tokens", 3)`.
using gauge_writer = shared_function<void(literal_name, double)>;

class [[nodiscard]] decision {
 public:
  /// Runs the inside after `wait`: from `after`, once more. The engine may decline that.
  static constexpr decision run(any_duration wait = {}) noexcept { return {detail::choice::run, wait}; }

  /// Lets the result go outward. From `before`, where there is none, it refuses with `errc::refused`.
  static constexpr decision finish() noexcept { return {detail::choice::finish, {}}; }

  /// `finish`, and says why a failure is not repeated: in `why_stopped()`, and in a `retry_stopped` event.
  static constexpr decision give_up(stop_reason why) noexcept {
    decision made(detail::choice::give_up, {});
    made.parts_.reason = why;
    return made;
  }

  /// Makes a rejection the result.
  static constexpr decision refuse(rejection why = {}) noexcept {
    decision made(detail::choice::refuse, why.retry_after);
    made.parts_.code = why.code;
    return made;
  }

  /// Runs nothing, and has the same member called again after `wait`.
  static constexpr decision ask_again(any_duration wait) noexcept {
    return {detail::choice::ask_again, wait};
  }

  /// The same decision, and first a `custom` event, which metrics count under this name.
  constexpr decision with_event(literal_name name) const noexcept {
    decision made = *this;
    made.parts_.event = name.text;
    return made;
  }

 private:
  friend detail::decision_access;

  constexpr decision(detail::choice next, duration wait) noexcept
      : parts_{.next = next, .wait = detail::larger(wait, duration::zero())} {}

  detail::decided parts_;
};

struct detail::decision_access {
  static constexpr decided parts(decision made) noexcept { return made.parts_; }
};

}  // namespace seawall
