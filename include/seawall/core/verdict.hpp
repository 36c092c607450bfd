// What an attempt's result means. An attempt is classified once, and every policy reads that verdict.
#pragma once

#include <cstdint>
#include <string_view>

#include "seawall/core/time.hpp"

namespace seawall {

enum class verdict_kind : std::uint8_t { success, transient, not_sent, permanent, ignored };

[[nodiscard]] constexpr std::string_view to_string(verdict_kind kind) noexcept {
  switch (kind) {
    case verdict_kind::success: return "success";
    case verdict_kind::transient: return "transient";
    case verdict_kind::not_sent: return "not_sent";
    case verdict_kind::permanent: return "permanent";
    case verdict_kind::ignored: return "ignored";
  }
  return "unknown";
}

namespace detail {
struct verdict_access;
}

class verdict {
 public:
  [[nodiscard]] static constexpr verdict success() noexcept { return {verdict_kind::success, {}}; }

  /// A failure that may pass, whose effect is unknown. No retry starts sooner than `retry_after`.
  [[nodiscard]] static constexpr verdict transient(any_duration retry_after = {}) noexcept {
    return {verdict_kind::transient, retry_after};
  }

  /// Transient, and known to have had no effect: safe to retry even if the call is not idempotent.
  [[nodiscard]] static constexpr verdict not_sent(any_duration retry_after = {}) noexcept {
    return {verdict_kind::not_sent, retry_after};
  }

  /// Counts against the dependency, but trying again would not help.
  [[nodiscard]] static constexpr verdict permanent() noexcept { return {verdict_kind::permanent, {}}; }

  /// The caller's own mistake: no retry, no fallback, and no count in a breaker.
  [[nodiscard]] static constexpr verdict ignored() noexcept { return {verdict_kind::ignored, {}}; }

  [[nodiscard]] constexpr verdict_kind kind() const noexcept { return kind_; }
  [[nodiscard]] constexpr duration retry_after() const noexcept { return retry_after_; }
  [[nodiscard]] constexpr bool is_success() const noexcept { return kind_ == verdict_kind::success; }

  /// Transient, not sent or permanent. An ignored result is neither a success nor a failure.
  [[nodiscard]] constexpr bool is_failure() const noexcept {
    return kind_ != verdict_kind::success && kind_ != verdict_kind::ignored;
  }

  friend constexpr bool operator==(const verdict& a, const verdict& b) noexcept {
    return a.kind_ == b.kind_ && a.retry_after_ == b.retry_after_;
  }

 private:
  friend detail::verdict_access;

  constexpr verdict(verdict_kind kind, duration retry_after) noexcept
      : retry_after_(detail::larger(retry_after, duration::zero())), kind_(kind) {}

  duration retry_after_;
  verdict_kind kind_;
  bool local_ = false;
};

namespace detail {

/// A local verdict is a failure made on this side, which says nothing about the dependency.
struct verdict_access {
  static constexpr verdict make(verdict_kind kind, duration retry_after, bool local = false) noexcept {
    verdict made(kind, retry_after);
    made.local_ = local;
    return made;
  }

  static constexpr bool is_local(verdict judged) noexcept { return judged.local_; }
};

}  // namespace detail
}  // namespace seawall
