// What an operation can learn about its attempt, and tell the pipeline.
//
// A context lives until the attempt ends. Until then any thread may use it, but only one may call `report`.
#pragma once

#include <chrono>
#include <concepts>
#include <limits>
#include <memory>
#include <stop_token>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seawall/core/frame.hpp"
#include "seawall/core/stop_link.hpp"

namespace seawall {

class context;

namespace detail {
inline frame& frame_of(const context& ctx) noexcept;
}

/// Keeps an `on_cancel` callback registered. Its destructor waits for a callback running on another thread.
template <std::invocable F>
class [[nodiscard]] cancel_guard {
 private:
  friend context;

  struct guarded {
    F callback;
    void operator()() noexcept { detail::ignoring_exceptions(callback); }
  };

  cancel_guard(const std::stop_token& token, F callback)
      : registration_(token, guarded{std::move(callback)}) {}

  std::stop_callback<guarded> registration_;
};

class context {
 public:
  /// Counts from 1.
  [[nodiscard]] int attempt() const noexcept { return frame_.attempt.load(detail::relaxed); }

  /// The tightest deadline around this attempt, on the pipeline's clock. `time_point::max()` if none.
  [[nodiscard]] time_point deadline() const noexcept { return frame_.bound.deadline; }

  /// Zero once the deadline has passed. At most 100 years, so that adding it to a clock cannot overflow.
  [[nodiscard]] duration remaining() const noexcept {
    constexpr duration longest = std::chrono::years(100);
    if (deadline() == detail::never) return longest;
    return detail::smaller(detail::until(now(), deadline()), longest);
  }

  /// `remaining()` for C clients: rounded up, and never 0, which many of them take for "no timeout".
  [[nodiscard]] int timeout_ms() const noexcept {
    using count = std::chrono::milliseconds::rep;
    const count left = std::chrono::ceil<std::chrono::milliseconds>(remaining()).count();
    return static_cast<int>(
        detail::smaller<count>(detail::larger<count>(left, 1), std::numeric_limits<int>::max()));
  }

  /// The time on the pipeline's clock.
  [[nodiscard]] time_point now() const noexcept { return frame_.env.time.now(); }

  /// Fires at the deadline or when the caller cancels, as long as the attempt runs. The first use in an
  /// attempt allocates, and sets a timer.
  [[nodiscard]] std::stop_token stop_token() const {
    if (deadline() == detail::never && !frame_.cancellable()) return {};
    detail::attempt_resource* latest = frame_.resources.load();
    const auto* link = static_cast<const detail::stop_link*>(latest);
    if (link != nullptr && link->deadline() == deadline()) return link->token();

    auto* made = new detail::stop_link(frame_, deadline());
    do {
      made->earlier = latest;
    } while (!frame_.resources.compare_exchange_weak(latest, made));
    return made->token();
  }

  /// Calls `callback` when the stop token fires, or now if it has. It runs on the cancelling thread or the
  /// clock's timer thread, so it should be brief. What it throws is dropped.
  template <std::invocable F>
  cancel_guard<F> on_cancel(F callback) const {
    return cancel_guard<F>(stop_token(), std::move(callback));
  }

  /// Classifies this attempt, whatever it goes on to return or throw. The last report counts.
  void report(verdict result) noexcept { frame_.reported = result; }

  [[nodiscard]] bool idempotent() const noexcept { return frame_.idempotent(); }

  /// Empty if the call has none.
  [[nodiscard]] std::string_view idempotency_key() const noexcept {
    return frame_.options == nullptr ? std::string_view() : frame_.options->idempotency_key;
  }

  /// Drivers make contexts; the argument types are not for users.
  template <class R>
  SEAWALL_INLINE context(const detail::environment& env, detail::typed_record<R>& record,
                         const call_options* options) noexcept
      : frame_(env, record, options) {
    if (options == nullptr) return;
    if (options->parent != nullptr) frame_.parent = &options->parent->frame_;
    frame_.bound.deadline = frame_.callers_deadline();
  }

 private:
  friend detail::frame& detail::frame_of(const context& ctx) noexcept;

  mutable detail::frame frame_;
};

inline detail::frame& detail::frame_of(const context& ctx) noexcept {
  return ctx.frame_;
}

}  // namespace seawall
