// What a process pool is given, and what it gives back.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "seawall/algorithms/backoff.hpp"
#include "seawall/core/classify.hpp"
#include "seawall/core/errors.hpp"
#include "seawall/core/verdict.hpp"

namespace seawall {

struct process_pool_options {
  /// The program and its arguments, which no shell sees. A name without a slash is looked for on PATH.
  std::vector<std::string> command{};

  /// All start with the pool. At most 1,000.
  int workers = 4;

  /// How many calls may wait for a worker, first in, first out.
  int max_queued = 0;

  /// How long each may wait. Its deadline and cancellation end the wait too.
  any_duration max_wait = duration::max();

  /// The longest request, and the longest reply. At most 1 GiB.
  std::size_t max_message_bytes = std::size_t{16} << 20U;

  /// Limits each worker's address space, from when it calls `serve`.
  std::optional<std::size_t> max_memory_bytes{};

  /// A worker is replaced when it has answered this many.
  std::optional<int> max_calls{};

  /// How long a worker may take to reach `serve`, in real time. A call's deadline does not end a start.
  any_duration start_timeout = std::chrono::seconds(30);

  /// How long no worker is started, after k starts in a row have failed.
  backoff restart_backoff = equal_jitter(std::chrono::milliseconds(100), std::chrono::seconds(10));
};

struct process_pool_snapshot {
  int in_use = 0;
  int queued = 0;
  int workers = 0;
  int max_queued = 0;
  std::uint64_t started = 0;  ///< processes so far, replacements included
};

enum class process_errc : std::uint8_t {
  cannot_start = 1,
  crashed,  ///< the worker died, exited or broke its connection
  threw,
  request_too_large,
  reply_too_large,
};

[[nodiscard]] constexpr std::string_view to_string(process_errc code) noexcept {
  switch (code) {
    case process_errc::cannot_start: return "cannot_start";
    case process_errc::crashed: return "crashed";
    case process_errc::threw: return "threw";
    case process_errc::request_too_large: return "request_too_large";
    case process_errc::reply_too_large: return "reply_too_large";
  }
  return "unknown";
}

/// What `invoke` throws, unless the call was refused, timed out or was cancelled.
class process_error : public std::runtime_error {
 public:
  process_error(process_errc code, const std::string& text, int signal = 0)
      : std::runtime_error(text), code_(code), signal_(signal) {}

  [[nodiscard]] process_errc code() const noexcept { return code_; }

  /// The signal that ended the worker. Zero if none did, or that is not known.
  [[nodiscard]] int signal() const noexcept { return signal_; }

 private:
  process_errc code_;
  int signal_;
};

/// What `try_invoke` gives. An operation that returns it passes its verdict on.
struct process_reply {
  std::string body{};
  std::optional<process_error> error{};
  std::optional<seawall::rejection> rejection{};

  /// False only if no request of this attempt can have reached a worker.
  bool sent = true;

  /// False if the call ended before its turn came, which is no worker's fault.
  bool admitted = true;

  /// Until a worker may be started again.
  duration retry_after{};

  /// What a pipeline makes of this reply, unless it has a classifier.
  [[nodiscard]] seawall::verdict verdict() const noexcept {
    if (ok()) return verdict::success();
    if (error && error->code() == process_errc::request_too_large) {
      return detail::amended(detail::callers_mistake(), sent ? 0 : detail::fact::no_effect);
    }
    if (error && error->code() == process_errc::reply_too_large) return verdict::permanent();
    const bool local = !admitted || (rejection && detail::is_local(rejection->code));
    const seawall::verdict failed = sent ? verdict::transient(retry_after) : verdict::not_sent(retry_after);
    return local ? detail::stopped_here(failed) : failed;
  }

  [[nodiscard]] bool ok() const noexcept { return !error && !rejection; }
};

template <>
struct result_traits<process_reply> {
  static verdict classify(const process_reply& reply) noexcept { return reply.verdict(); }
};

}  // namespace seawall
