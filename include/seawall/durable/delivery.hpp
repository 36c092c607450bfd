// One delivery: how a handler's result is judged, and what then becomes of the message. It knows no store.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

#include "seawall/core/classify.hpp"
#include "seawall/core/outcome.hpp"
#include "seawall/core/verdict.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/exceptions.hpp"
#include "seawall/detail/random.hpp"
#include "seawall/detail/utf8.hpp"
#include "seawall/durable/message.hpp"
#include "seawall/durable/wall_time.hpp"
#include "seawall/policies/retry/backoff.hpp"

namespace seawall {

/// It returns nothing, a `verdict`, a `bool`, or whatever a pipeline can classify, such as an `outcome`.
/// Throwing, or `false`, is a transient failure.
template <class F>
concept message_handler = std::invocable<F&, const message&>;

namespace detail {

struct delivery_result {
  verdict judged = verdict::success();
  std::string error{};    ///< at most `dead_letter::max_error_bytes`
  bool refused = false;   ///< by a policy on this side, which would refuse the next message too
  bool attempted = true;  ///< false if it was refused before anything was tried
};

inline std::string bounded_error(std::string_view text) {
  return std::string(shortened(text, dead_letter::max_error_bytes));
}

inline std::string error_text(const std::exception_ptr& error) {
  const auto what = [](const std::exception& thrown) { return bounded_error(thrown.what()); };
  return visit_exception<std::exception>(error, what, std::string("an exception of unknown type"));
}

inline delivery_result rejected_delivery(rejection why, bool attempted, const std::exception_ptr& cause) {
  std::string text(to_string(why.code));
  if (cause) text = bounded_error(text + ", after: " + error_text(cause));
  // This one is the message's own fault, and waiting will not mend it.
  if (why.code == errc::key_too_long) return {verdict::permanent(), std::move(text)};
  const bool refused = is_local(why.code);
  return {verdict::transient(why.retry_after), std::move(text), refused, attempted || !refused};
}

inline delivery_result thrown_delivery(const std::exception_ptr& error) {
  const auto rejected = [](const rejected_error& why) {
    return rejected_delivery({why.code(), why.retry_after()}, why.maybe_applied() || why.cause(),
                             why.cause());
  };
  return visit_exception<rejected_error>(error, rejected,
                                         delivery_result{verdict::transient(), error_text(error)});
}

inline delivery_result judge_delivery(verdict judged) {
  if (judged.is_success()) return {};
  return {judged, "the handler's result was judged " + std::string(to_string(judged.kind()))};
}

template <class T>
delivery_result judge_delivery(const T& result) {
  delivery_result made = judge_delivery(verdict_of_answer(result));
  if constexpr (requires { std::string_view(result.message()); }) {
    if (!made.judged.is_success()) made.error = bounded_error(result.message());
  }
  return made;
}

template <class T>
delivery_result judge_delivery(const outcome<T>& result) {
  if (const auto why = result.rejection()) {
    return rejected_delivery(*why, result.attempts() > 0, result.exception());
  }
  if (result.ok()) return {};
  if (result.has_value() || !result.exception()) return judge_delivery(result.verdict());
  // The operation may itself have called a pipeline, and let its rejection through.
  delivery_result made = thrown_delivery(result.exception());
  if (!made.refused) made.judged = result.verdict();
  made.attempted = made.attempted || result.attempts() > 1;
  return made;
}

template <message_handler Handler>
delivery_result run_handler(Handler& handler, const message& given) {
  return try_or_handle(
      [&] {
        if constexpr (std::is_void_v<decltype(handler(given))>) {
          handler(given);
          return delivery_result{};
        } else {
          return judge_delivery(handler(given));
        }
      },
      [] { return thrown_delivery(caught()); });
}

/// What becomes of a message after a delivery.
struct next_step {
  enum class kind : std::uint8_t { done, again, dead };

  kind what = kind::done;
  duration wait{};     ///< again: how soon
  duration backoff{};  ///< again: to pass as `previous` next time
  dead_reason reason{};
};

struct redelivery_rule {
  seawall::backoff backoff;
  int max_attempts;
  duration max_age;

  void check() const {
    check_at_least("redelivery.max_attempts", max_attempts, 1);
    check_positive("redelivery.max_age", max_age);
  }

  [[nodiscard]] wall_time expiry(const message& given) const noexcept {
    return after(given.enqueued_at, max_age);
  }

  /// If so it is a dead letter, and the handler does not see it.
  [[nodiscard]] bool has_expired(const message& given, wall_time now) const noexcept {
    return now >= expiry(given);
  }

  /// `given.attempt` is the one just handed over. It is spent only if `result.attempted`. This may call the
  /// user's backoff function; if that throws, the previous wait is used again.
  [[nodiscard]] next_step decide(const message& given, const delivery_result& result, wall_time now,
                                 duration previous = {}) const {
    const auto dead = [](dead_reason why) { return next_step{.what = next_step::kind::dead, .reason = why}; };
    const verdict_kind kind = result.judged.kind();
    if (kind == verdict_kind::success) return {};
    if (kind == verdict_kind::permanent || kind == verdict_kind::ignored) return dead(dead_reason::permanent);

    const duration life = until(now, expiry(given));
    const duration floor = result.judged.retry_after();
    // A refusal may end sooner than it says, as when a breaker is reset, so it kills nothing early.
    if (!result.attempted) return {next_step::kind::again, smaller(floor, life), previous};
    if (given.attempt >= max_attempts) return dead(dead_reason::max_attempts);

    duration drawn = previous;
    ignoring_exceptions(
        [&] { drawn = backoff_access::wait(backoff, {given.attempt, previous, fresh_stream()}); });
    const duration wait = larger(drawn, floor);
    if (wait >= life) return dead(dead_reason::max_age);
    return {next_step::kind::again, wait, drawn};
  }
};

}  // namespace detail
}  // namespace seawall
