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
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seawall/detail/check.hpp"
#include "seawall/process/call.hpp"
#include "seawall/process/messages.hpp"
#include "seawall/process/serving.hpp"
#include "seawall/seawall.hpp"

namespace seawall {

/// Copies share the workers. They are dismissed when the last copy is gone and the last call has ended.
class process_pool {
 public:
  /// Starts the workers, without waiting for them. If the command cannot start, calls say so.
  explicit process_pool(process_pool_options options) {
    check(options);
    const detail::uncancellable_thread meanwhile;
    const auto destroy = [](void* erased) {
      const detail::uncancellable_thread until_the_workers_have_gone;
      auto* const made = static_cast<state*>(erased);
      if (made->is_ours()) delete made;  // a forked child must leave its parent's workers alone
    };
    state_ = {new state(std::move(options)), destroy};
  }

  // Not movable, so that no pool is ever empty.
  process_pool(const process_pool&) = default;
  process_pool& operator=(const process_pool&) = default;
  ~process_pool() = default;

  /// Has a worker answer `request`, inside a pipeline's operation, and blocks until it has. Throws
  /// `process_error`, or `rejected_error` if the call is refused, times out or is cancelled.
  ///
  /// A failure is reported to `ctx`, unless it is transient and of unknown effect, as any exception is taken
  /// to be. An operation that handles failures itself should use `try_invoke`.
  std::string invoke(context& ctx, std::string_view request) const {
    process_reply reply = try_invoke(ctx, request);
    if (reply.ok()) return std::move(reply.body);
    const verdict judged = reply.verdict();
    const bool is_plain = judged == verdict::transient() && judged.blames_dependency();
    if (!is_plain) ctx.report(judged);
    if (reply.error) detail::raise(*reply.error);
    detail::raise(rejected_error(*reply.rejection, reply.sent));
  }

  /// The same with failures as values, also for a build without exceptions. The operation should return the
  /// reply, or report its verdict.
  [[nodiscard]] process_reply try_invoke(const context& ctx, std::string_view request) const {
    const detail::uncancellable_thread meanwhile;
    const detail::shared<state> kept = state_;
    return detail::process_call(*kept, ctx).run(request);
  }

  /// Refuses new calls with `errc::shut_down`, waits until those accepted have ended, and then until every
  /// worker has gone.
  void shutdown() const {
    const detail::uncancellable_thread meanwhile;
    const detail::shared<state> kept = state_;
    if (!kept->is_ours()) return;
    kept->entrance.close();
    kept->supervisor.dismiss_all();
  }

  [[nodiscard]] process_pool_snapshot snapshot() const noexcept {
    if (!state_->is_ours()) return {};
    const bulkhead_snapshot load = state_->entrance.snapshot();
    return {load.in_use, load.queued, load.max_concurrent, load.max_queued, state_->supervisor.started()};
  }

 private:
  using state = detail::process_pool_state;

  static void check(const process_pool_options& options) {
    if (options.command.empty() || options.command.front().empty()) {
      detail::bad_option("process_pool.command", "empty", "a program, and any arguments");
    }
    for (const std::string& argument : options.command) {
      if (argument.find('\0') == std::string::npos) continue;
      detail::bad_option("process_pool.command", "text with a null character", "text without one");
    }
    detail::check_between("process_pool.workers", options.workers, 1, 1'000);
    detail::check_at_least("process_pool.max_queued", options.max_queued, 0);
    detail::check_not_negative("process_pool.max_wait", options.max_wait);
    detail::check_between<std::size_t>("process_pool.max_message_bytes", options.max_message_bytes, 1,
                                       1U << 30U);
    if (options.max_memory_bytes) {
      detail::check_at_least<std::size_t>("process_pool.max_memory_bytes", *options.max_memory_bytes, 1);
    }
    if (options.max_calls) detail::check_at_least("process_pool.max_calls", *options.max_calls, 1);
    detail::check_positive("process_pool.start_timeout", options.start_timeout);
  }

  detail::shared<state> state_;
};

/// What a worker's `main` returns. Answers requests one at a time, on the calling thread, until the pool
/// dismisses the worker. What `handler` throws fails that call. Descriptors 3 and 4 belong to the pool.
///
/// In a program that no pool has started, it says so on standard error and returns 64.
template <std::invocable<std::string_view> Handler>
  requires std::constructible_from<std::string, std::invoke_result_t<Handler&, std::string_view>>
[[nodiscard]] int serve(Handler&& handler) {
  detail::check_callable("serve.handler", handler);
  return detail::worker_session().serve(
      [&](std::string_view request) { return std::string(handler(request)); });
}

}  // namespace seawall
