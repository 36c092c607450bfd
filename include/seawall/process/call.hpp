// One request's way through a process pool, and each way that it can end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "seawall/core/classify.hpp"
#include "seawall/core/context.hpp"
#include "seawall/detail/platform.hpp"
#include "seawall/process/entrance.hpp"
#include "seawall/process/messages.hpp"
#include "seawall/process/supervisor.hpp"

namespace seawall::detail {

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

class process_call : pinned {
 public:
  process_call(process_pool_state& pool, const context& ctx) noexcept
      : pool_(pool), ctx_(ctx), visit_(pool.entrance, ctx) {}

  process_call(const process_call&) = delete;
  process_call& operator=(const process_call&) = delete;

  ~process_call() {
    if (worker_ != nullptr) pool_.supervisor.give_back(*worker_);
  }

  process_reply run(std::string_view request) {
    if (request.size() > pool_.options.max_message_bytes) {
      const std::string problem = over_limit("the request", std::to_string(request.size()));
      return {.error = error(process_errc::request_too_large, problem), .sent = has_sent()};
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
      if (report.sent || !may_resend) {
        return {.error = error(process_errc::crashed, name() + " " + report.problem, report.signal),
                .sent = has_sent()};
      }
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
      const process_error cause =
          error(process_errc::cannot_start, name() + " cannot start: " + report.problem, report.signal);
      return process_reply{
          .error = cause, .sent = has_sent(), .retry_after = restarts.failed(worker_->round, cause, env)};
    }
    if (report.is == result::done) restarts.succeeded();
    if (report.is == result::stopped || must_stop(ctx_)) return stopped();
    return std::nullopt;
  }

  process_reply reply_in(channel_message& answer) const {
    if (answer.header.kind == message_kind::reply) return {.body = std::move(answer.body)};
    if (answer.header.kind == message_kind::reply_too_large) {
      const std::string problem = over_limit("the reply of " + name(), answer.body);
      return {.error = error(process_errc::reply_too_large, problem)};
    }
    return {.error = error(process_errc::threw, name() + " threw: " + answer.body)};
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

  static process_error error(process_errc code, const std::string& problem, int signal = 0) {
    return {code, "seawall: " + problem, signal};
  }

  process_pool_state& pool_;
  const context& ctx_;
  process_entrance::visit visit_;
  process_worker* worker_ = nullptr;
};

}  // namespace seawall::detail
