// Process bulkhead, for POSIX systems: runs code that may crash, leak or spin in worker processes. A crash
// fails one call, and at the deadline or on cancellation the worker is killed, so the work really ends.
//
//     // the host
//     const seawall::process_pool pool({.command = {"./worker"}, .workers = 2});
//     std::string reply = policies.call([&](seawall::context& ctx) { return pool.invoke(ctx, request); });
//
//     // the worker
//     int main() { return seawall::serve([](std::string_view request) { return render(request); }); }
//
// A pool is thread-safe. It installs no signal handler, and waits for no children but its own.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "seawall/process/messages.hpp"
#include "seawall/seawall.hpp"

namespace seawall {
namespace detail {
struct process_pool_state;
int serve_requests(const shared_function<std::string(std::string_view)>& handler);
}  // namespace detail

/// Copies share the workers. They are dismissed when the last copy is gone and the last call has ended.
class process_pool {
 public:
  /// Starts the workers, without waiting for them. If the command cannot start, calls say so.
  explicit process_pool(process_pool_options options);

  // Not movable, so that no pool is ever empty.
  process_pool(const process_pool&) = default;
  process_pool& operator=(const process_pool&) = default;
  ~process_pool() = default;

  /// Has a worker answer `request`, inside a pipeline's operation, and blocks until it has. Throws
  /// `process_error`, or `rejected_error` if the call is refused, times out or is cancelled.
  ///
  /// A failure is reported to `ctx`, unless it is transient and of unknown effect, as any exception is taken
  /// to be. An operation that handles failures itself should use `try_invoke`.
  std::string invoke(context& ctx, std::string_view request) const;

  /// The same with failures as values, also for a build without exceptions. The operation should return the
  /// reply, or report its verdict.
  [[nodiscard]] process_reply try_invoke(const context& ctx, std::string_view request) const;

  /// Refuses new calls with `errc::shut_down`, waits until those accepted have ended, and then until every
  /// worker has gone.
  void shutdown() const;

  [[nodiscard]] process_pool_snapshot snapshot() const noexcept;

 private:
  std::shared_ptr<detail::process_pool_state> state_;
};

/// What a worker's `main` returns. Answers requests one at a time, on the calling thread, until the pool
/// dismisses the worker. What `handler` throws fails that call. Descriptors 3 and 4 belong to the pool.
///
/// In a program that no pool has started, it says so on standard error and returns 64.
template <std::invocable<std::string_view> Handler>
  requires std::constructible_from<std::string, std::invoke_result_t<Handler&, std::string_view>>
[[nodiscard]] int serve(Handler&& handler) {
  detail::check_callable("serve.handler", handler);
  return detail::serve_requests([&](std::string_view request) { return std::string(handler(request)); });
}

}  // namespace seawall

#ifndef SEAWALL_SEPARATE_COMPILATION
#include "seawall/process_pool.ipp"
#endif
