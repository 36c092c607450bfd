// A process pool and its calls.
#pragma once

#include <cstdint>
#include <optional>

#include "seawall/detail/platform.hpp"
#include "seawall/process/entrance.hpp"
#include "seawall/process/serving.hpp"
#include "seawall/process/supervisor.hpp"
#include "seawall/process_pool.hpp"

namespace seawall {
namespace detail {

inline void check_options(const process_pool_options& options) {
  if (options.command.empty() || options.command.front().empty()) {
    bad_option("process_pool.command", "empty", "a program, and any arguments");
  }
  for (const std::string& argument : options.command) {
    if (argument.find('\0') == std::string::npos) continue;
    bad_option("process_pool.command", "text with a null character", "text without one");
  }
  check_between("process_pool.workers", options.workers, 1, 1'000);
  check_at_least("process_pool.max_queued", options.max_queued, 0);
  check_not_negative("process_pool.max_wait", options.max_wait);
  check_between<std::size_t>("process_pool.max_message_bytes", options.max_message_bytes, 1, 1U << 30U);
  if (options.max_memory_bytes) {
    check_at_least<std::size_t>("process_pool.max_memory_bytes", *options.max_memory_bytes, 1);
  }
  if (options.max_calls) check_at_least("process_pool.max_calls", *options.max_calls, 1);
  check_positive("process_pool.start_timeout", options.start_timeout);
}

/// What a pool's copies, and its calls in flight, share.
struct process_pool_state {
  explicit process_pool_state(process_pool_options given)
      : entrance(given), options(std::move(given)), supervisor(options) {}

  /// False in a forked child, which has this object, but neither its workers nor its thread.
  [[nodiscard]] bool is_ours() const noexcept { return host == process_id(); }

  process_entrance entrance;
  const process_pool_options options;
  process_supervisor supervisor;
  const std::uint64_t host = process_id();
};

/// One request's way through a pool, and each way that it can end.
class process_call : pinned {
 public:
  process_call(process_pool_state& pool, const context& ctx) noexcept
      : pool_(pool), ctx_(ctx), visit_(pool.entrance, ctx) {}

  ~process_call() {
    if (worker_ != nullptr) pool_.supervisor.give_back(*worker_);
  }

  process_reply run(std::string_view request) {
    if (request.size() > pool_.options.max_message_bytes) {
      return failed(process_errc::request_too_large,
                    over_limit("the request", std::to_string(request.size())));
    }
    if (!pool_.is_ours()) return refused(errc::shut_down);
    const std::optional<errc> refusal = visit_.enter();
    if (must_stop(ctx_)) return refused(why_stopped());
    if (refusal) return refused(*refusal);
    worker_ = &pool_.supervisor.take();

    // A worker that died while idle never saw the request, so its replacement may have it.
    for (bool may_resend = true;; may_resend = false) {
      if (std::optional<process_reply> failure = ready_worker()) return std::move(*failure);
      channel_message answer;
      const worker_report report = worker_->exchange(ctx_, request, answer);
      if (report.sent) note_sent();
      if (report.is == result::done) return reply_in(answer);
      if (report.is == result::stopped) return stopped();
      if (report.sent || !may_resend)
        return failed(process_errc::crashed, name() + " " + report.problem, report.signal);
    }
  }

 private:
  using result = worker_report::result;
  using stage = process_worker::stage;

  // Nothing, once the worker can be sent a request.
  std::optional<process_reply> ready_worker() {
    while (worker_->now_at() == stage::leaving && !worker_->await_vacancy()) {
      if (must_stop(ctx_)) return stopped();
    }
    if (worker_->now_at() == stage::ready) return std::nullopt;

    restart_pacing& restarts = pool_.supervisor.restarts;
    const environment& env = scope_of(ctx_).env;
    worker_report report;
    if (worker_->now_at() == stage::vacant) {
      if (const auto hold = restarts.held(env)) {
        return process_reply{.error = hold->cause, .sent = has_sent(), .retry_after = hold->left};
      }
      report = pool_.supervisor.start(*worker_);
    }
    if (report.is == result::done) report = worker_->await_ready(ctx_);
    if (report.is == result::failed) {
      process_reply reply =
          failed(process_errc::cannot_start, name() + " cannot start: " + report.problem, report.signal);
      reply.retry_after = restarts.failed(worker_->round, *reply.error, env);
      return reply;
    }
    if (report.is == result::done) restarts.succeeded();
    if (report.is == result::stopped || must_stop(ctx_)) return stopped();
    return std::nullopt;
  }

  process_reply reply_in(channel_message& answer) const {
    if (answer.header.kind == message_kind::reply) return {.body = std::move(answer.body)};
    if (answer.header.kind == message_kind::reply_too_large) {
      return failed(process_errc::reply_too_large, over_limit("the reply of " + name(), answer.body));
    }
    return failed(process_errc::threw, name() + " threw: " + answer.body);
  }

  // A verdict is on the whole attempt, which may send several requests. Once one has gone, none says "not
  // sent".
  void note_sent() const {
    call_scope& call = scope_of(ctx_);
    if (call.reported && !call.reported->maybe_applied()) call.reported.reset();
    if (!has_sent()) call.keep(new attempt_resource(attempt_resource::purpose::request_sent));
  }

  [[nodiscard]] bool has_sent() const noexcept {
    const auto is_note = [](const attempt_resource& kept) {
      return kept.serves == attempt_resource::purpose::request_sent;
    };
    return scope_of(ctx_).find_resource(is_note) != nullptr;
  }

  [[nodiscard]] errc why_stopped() const noexcept {
    const call_scope& call = scope_of(ctx_);
    return !call.cancelled() && call.env.time.has_reached(call.deadline) ? errc::timed_out : errc::cancelled;
  }

  [[nodiscard]] process_reply refused(errc code) const noexcept {
    return {.rejection = rejection{code}, .sent = has_sent(), .admitted = false};
  }

  [[nodiscard]] process_reply stopped() const noexcept {
    return {.rejection = rejection{why_stopped()}, .sent = has_sent()};
  }

  [[nodiscard]] std::string name() const { return "worker '" + pool_.options.command.front() + "'"; }

  [[nodiscard]] std::string over_limit(const std::string& what, const std::string& bytes) const {
    return what + " is " + bytes + " bytes; process_pool.max_message_bytes is " +
           std::to_string(pool_.options.max_message_bytes);
  }

  [[nodiscard]] process_reply failed(process_errc code, const std::string& problem, int signal = 0) const {
    return {.error = process_error(code, "seawall: " + problem, signal), .sent = has_sent()};
  }

  process_pool_state& pool_;
  const context& ctx_;
  process_entrance::visit visit_;
  process_worker* worker_ = nullptr;
};

SEAWALL_COLD_SOURCE int serve_requests(const shared_function<std::string(std::string_view)>& handler) {
  return worker_session().serve(handler);
}

}  // namespace detail

SEAWALL_COLD_SOURCE process_pool::process_pool(process_pool_options options) {
  detail::check_options(options);
  const detail::uncancellable_thread meanwhile;
  state_.reset(new detail::process_pool_state(std::move(options)), [](detail::process_pool_state* made) {
    const detail::uncancellable_thread until_the_workers_have_gone;
    if (made->is_ours()) delete made;  // a forked child must leave its parent's workers alone
  });
}

SEAWALL_SOURCE std::string process_pool::invoke(context& ctx, std::string_view request) const {
  process_reply reply = try_invoke(ctx, request);
  if (reply.ok()) return std::move(reply.body);
  const verdict judged = reply.verdict();
  const bool is_plain = judged == verdict::transient() && judged.blames_dependency();
  if (!is_plain) ctx.report(judged);
  if (reply.error) detail::raise(*reply.error);
  detail::raise(rejected_error(*reply.rejection, reply.sent));
}

SEAWALL_SOURCE process_reply process_pool::try_invoke(const context& ctx, std::string_view request) const {
  const detail::uncancellable_thread meanwhile;
  const auto kept = state_;
  return detail::process_call(*kept, ctx).run(request);
}

SEAWALL_SOURCE void process_pool::shutdown() const {
  const detail::uncancellable_thread meanwhile;
  const auto kept = state_;
  if (!kept->is_ours()) return;
  kept->entrance.close();
  kept->supervisor.dismiss_all();
}

SEAWALL_SOURCE process_pool_snapshot process_pool::snapshot() const noexcept {
  if (!state_->is_ours()) return {};
  const bulkhead_snapshot load = state_->entrance.snapshot();
  return {load.in_use, load.queued, load.max_concurrent, load.max_queued, state_->supervisor.started()};
}

}  // namespace seawall
