// What becomes of a message after a delivery. It knows no store.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "seawall/algorithms/backoff.hpp"
#include "seawall/detail/random.hpp"
#include "seawall/durable/delivery.hpp"
#include "seawall/durable/wall_time.hpp"

namespace seawall::detail {

struct next_step {
  enum class kind : std::uint8_t {
    done,
    again,
    dead,
    held,       ///< it was refused, and has spent no attempt
    untouched,  ///< it goes back as it was
  };

  kind what = kind::done;
  duration wait{};     ///< again: how soon. held: how soon at the latest.
  duration backoff{};  ///< again: to pass as `previous` next time
  dead_reason reason{};
};

/// Whether a failure ends a message at once. Delivery is at least once, so it takes more than a doubt about
/// the effect, or a dependency that wants no more of this one call.
constexpr bool is_hopeless(verdict judged) noexcept {
  if (judged.kind() != verdict_kind::permanent && judged.kind() != verdict_kind::ignored) return false;
  return !has_fact(judged, fact::not_final) || has_fact(judged, fact::only_once);
}

struct redelivery_rule {
  /// `Options` is `redelivery_options`, or has the same three fields.
  template <class Options>
  explicit redelivery_rule(const Options& given)
      : backoff(given.backoff), max_attempts(given.max_attempts), max_age(given.max_age) {
    check_at_least("redelivery.max_attempts", max_attempts, 1);
    check_positive("redelivery.max_age", max_age);
  }

  seawall::backoff backoff;
  int max_attempts;
  duration max_age;

  [[nodiscard]] wall_time expiry(const message& given) const noexcept {
    return after(given.enqueued_at, max_age);
  }

  /// If so it is a dead letter, and the handler does not see it.
  [[nodiscard]] bool has_expired(const message& given, wall_time now) const noexcept {
    return now >= expiry(given);
  }

  /// After a delivery that has spent `given.attempt`. This may call the user's backoff function; if that
  /// throws, the previous wait is used again.
  [[nodiscard]] next_step after_attempt(const message& given, verdict judged, wall_time now,
                                        duration previous) const {
    const auto dead = [](dead_reason why) { return next_step{.what = next_step::kind::dead, .reason = why}; };
    if (judged.is_success()) return {};
    if (is_hopeless(judged)) return dead(dead_reason::permanent);
    if (given.attempt >= max_attempts) return dead(dead_reason::max_attempts);

    duration drawn = previous;
    ignoring_exceptions(
        [&] { drawn = backoff_access::wait(backoff, {given.attempt, previous, fresh_stream()}); });
    const duration wait = larger(drawn, judged.retry_after());
    if (wait >= until(now, expiry(given))) return dead(dead_reason::max_age);
    return {next_step::kind::again, wait, drawn};
  }

  /// After a refusal, of a message that has met only refusals for `held_for`. The wait grows with that, up to
  /// `longest`, so a long outage rewrites a backlog few times and a short one is soon over. It differs from
  /// message to message, since a rate limiter would let through only one of many that came back together.
  [[nodiscard]] next_step after_refusal(const message& given, duration retry_after, wall_time now,
                                        duration held_for, duration longest) const noexcept {
    const duration life = until(now, expiry(given));
    // Half of its life is kept, so that it does not die of age after the refusal has ended.
    const auto most =
        larger<duration>(smaller(smaller(held_for, longest), life / 2), std::chrono::seconds(1));
    random_stream spread =
        seeded_stream(std::hash<std::string>()(given.id), static_cast<std::uint64_t>(life.count()));
    const duration drawn(spread.between(most.count() / 2, most.count()));
    // A refusal may end sooner than it says, as when a breaker is reset, so it kills nothing early.
    return {next_step::kind::held, smaller(larger(drawn, retry_after), life)};
  }
};

}  // namespace seawall::detail
