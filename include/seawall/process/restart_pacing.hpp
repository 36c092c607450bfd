// Keeps a pool from starting a broken command over and over. Thread-safe.
//
// Its time is the calling pipeline's, so that a retry on a manual clock outwaits it as one on the real clock
// does.
#pragma once

#include <cstdint>
#include <limits>
#include <mutex>
#include <optional>
#include <utility>

#include "seawall/algorithms/backoff.hpp"
#include "seawall/core/environment.hpp"
#include "seawall/detail/exceptions.hpp"
#include "seawall/process/messages.hpp"

namespace seawall::detail {

class restart_pacing {
 public:
  struct hold {
    process_error cause;
    duration left;
  };

  explicit restart_pacing(backoff waits) noexcept : waits_(std::move(waits)) {}

  /// Workers that were started in one round and fail together count as one failure.
  [[nodiscard]] std::uint64_t round() const noexcept {
    const std::lock_guard lock(mutex_);
    return round_;
  }

  [[nodiscard]] bool is_failing() const noexcept {
    const std::lock_guard lock(mutex_);
    return cause_.has_value();
  }

  /// Nothing if a worker may be started.
  [[nodiscard]] std::optional<hold> held(const environment& env) const {
    const time_point now = env.time.now();
    const std::lock_guard lock(mutex_);
    // Readings of two clocks cannot be compared.
    if (!cause_ || clock_ != clock_of(env) || now >= next_start_) return std::nullopt;
    return hold{*cause_, next_start_ - now};
  }

  void succeeded() noexcept {
    const std::lock_guard lock(mutex_);
    cause_.reset();
    failures_ = 0;
    wait_ = {};
  }

  /// Returns how long until the next start. A user's backoff that throws leaves the wait as it was.
  duration failed(std::uint64_t started_in, const process_error& cause, const environment& env) {
    const time_point now = env.time.now();
    std::unique_lock lock(mutex_);
    if (started_in == round_) {
      const backoff_input input{smaller(failures_, std::numeric_limits<int>::max() - 1) + 1, wait_,
                                env.next_stream()};
      duration wait = wait_;
      lock.unlock();
      ignoring_exceptions([&] { wait = backoff_access::wait(waits_, input); });
      lock.lock();
      if (started_in == round_) {
        ++round_;
        failures_ = input.retry;
        wait_ = wait;
        cause_ = cause;
        clock_ = clock_of(env);
        next_start_ = after(now, wait);
      }
    }
    return cause_ && clock_ == clock_of(env) ? until(now, next_start_) : duration::zero();
  }

 private:
  // A plugin has a real clock of its own, which tells the same time.
  static const void* clock_of(const environment& env) noexcept {
    return env.time.is_real() ? nullptr : &env.time;
  }

  const backoff waits_;
  mutable std::mutex mutex_;
  std::uint64_t round_ = 0;
  int failures_ = 0;
  duration wait_{};
  std::optional<process_error> cause_;
  const void* clock_ = nullptr;
  time_point next_start_;
};

}  // namespace seawall::detail
