// The host's side of one place in a pool, which one process after another fills. For one thread at a time.
//
//     vacant -> starting -> ready <-> busy
//       ^          |          |        |
//       +------- leaving <----+--------+
#pragma once

#include <sys/socket.h>
#include <sys/time.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "seawall/core/context.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/process/channel.hpp"
#include "seawall/process/child.hpp"
#include "seawall/process/messages.hpp"

namespace seawall::detail {

/// Whether the attempt is cancelled or out of time.
inline bool must_stop(const context& ctx) noexcept {
  const call_scope& call = scope_of(ctx);
  return call.cancelled() || call.env.time.has_reached(call.deadline);
}

/// How a step with a worker ended.
struct worker_report {
  enum class result : std::uint8_t { done, stopped, failed };

  result is = result::done;
  bool sent = false;      ///< the handler may have been given the request
  std::string problem{};  ///< what the worker did, as the rest of a sentence about it
  int signal = 0;
};

class process_worker : pinned {
 public:
  enum class stage : std::uint8_t { vacant, starting, ready, busy, leaving };
  using result = worker_report::result;

  explicit process_worker(const process_pool_options& options)
      : options_(options), program_(anchored_program(options.command.front())) {}

  [[nodiscard]] stage now_at() const noexcept { return stage_; }

  /// Only when vacant. Does not wait for the worker to be ready.
  worker_report start() {
    socket_pair channel;
    socket_pair lifeline;
    pid_t id = 0;
    int error = channel.open();
    if (error == 0) error = lifeline.open();
    if (error == 0) error = greet(channel.hosts.get());
    if (error == 0)
      error = spawner(channel.workers.get(), lifeline.workers.get()).spawn(program_, options_.command, id);
    if (error != 0) return {.is = result::failed, .problem = std::generic_category().message(error)};
    process_.adopt(id);
    channel_ = std::move(channel.hosts);
    lifeline_ = std::move(lifeline.hosts);
    calls_ = 0;
    enter(stage::starting, options_.start_timeout);
    return {};
  }

  /// Only when starting. If the attempt stops first, the worker goes on starting, for a later one.
  worker_report await_ready(const context& ctx) {
    const auto in_time = [&] { return !process_.has_ended() && real_now() < due_; };
    while (!is_readable(channel_.get(), start_tick) && in_time()) {
      if (must_stop(ctx)) return {.is = result::stopped};
    }
    channel_message hello;
    const bool spoke = is_readable(channel_.get());
    const transfer heard = spoke ? channel().receive(hello, 0, [] { return false; }) : transfer::abandoned;
    if (heard == transfer::done && hello.header.kind == message_kind::ready) {
      stage_ = stage::ready;
      return {};
    }
    if (heard == transfer::done && hello.header.kind == message_kind::not_ready) return fail(hello.body);
    if (heard == transfer::other_version) {
      return fail("it speaks version " + std::to_string(hello.header.version) +
                  " of the protocol, and the host version " + std::to_string(message_header::our_version));
    }
    if (!spoke && !process_.has_ended()) {
      return fail(std::string("it did not call seawall::serve within ") +
                  to_text(options_.start_timeout).data());
    }
    worker_report report = lost(spoke && heard == transfer::abandoned ? transfer::garbled : heard, ctx);
    report.problem = "it " + report.problem + " before it called seawall::serve";
    return report;
  }

  /// Only when ready. Unless that is `done`, the worker has been killed.
  worker_report exchange(const context& ctx, std::string_view request, channel_message& answer) {
    const std::stop_token stop = ctx.stop_token();
    stage_ = stage::busy;
    bool sent = false;
    transfer moved = transfer::done;
    {
      const std::stop_callback wake(stop, [socket = channel_.get()] { ::shutdown(socket, SHUT_RDWR); });
      // An answer may still be in the socket when its sender has ended.
      const auto go_on = [&] {
        return !must_stop(ctx) && (!process_.has_ended() || is_readable(channel_.get()));
      };
      moved = channel().send(message_kind::request, ++calls_, request, go_on);
      sent = moved == transfer::done;
      if (sent) moved = channel().receive(answer, options_.max_message_bytes, go_on);
    }
    if (moved == transfer::done && !answers_the_request(answer.header)) moved = transfer::garbled;

    worker_report report;
    if (moved == transfer::done) {
      stage_ = stage::ready;
      if (stop.stop_requested()) kill();  // its socket may have been shut
      if (is_spent(answer.header.kind)) dismiss();
    } else if (stop.stop_requested() || must_stop(ctx)) {
      kill();
      report.is = result::stopped;
    } else {
      report = lost(moved, ctx);
    }
    report.sent = sent && !proves_unread(moved);
    return report;
  }

  /// Lets `serve` return, so that the worker can tidy up. It is killed if it has not left in time.
  void dismiss() noexcept {
    if (stage_ != stage::starting && stage_ != stage::ready) return;
    // A worker that is starting would take its greeting and this for one garbled message.
    if (stage_ == stage::starting && !is_readable(channel_.get())) return kill();
    channel().send(message_kind::goodbye, 0, {}, [] { return false; });
    enter(stage::leaving, grace);
  }

  /// Waits for the end, unless that takes long: a process may be stuck in the kernel, or have much to free.
  void kill() noexcept {
    process_.kill();
    enter(stage::leaving, {});
    await_vacancy(process_tick);
  }

  /// Only when leaving.
  bool await_vacancy(duration patience = start_tick) noexcept {
    if (real_now() >= due_) process_.kill();
    if (!process_.await_end(after(real_now(), patience))) return false;
    channel_ = {};
    lifeline_ = {};
    stage_ = stage::vacant;
    return true;
  }

  /// Between calls. Reaps a process that has ended, and returns whether that has left the place vacant. One
  /// that ended while starting keeps it, for the next call to find out why.
  bool tend() noexcept {
    if (stage_ == stage::vacant) return false;
    if (stage_ != stage::leaving && (!process_.has_ended() || stage_ == stage::starting)) return false;
    return await_vacancy({});
  }

  std::uint64_t round = 0;  ///< of the pool's restart backoff, when this process was started

 private:
  static constexpr std::chrono::seconds grace{1};

  // Waking these waits by shutting the socket would end a start that later calls need.
  static constexpr std::chrono::milliseconds start_tick{2};

  [[nodiscard]] message_channel channel() const noexcept { return message_channel(channel_.get()); }

  void enter(stage next, duration limit) noexcept {
    stage_ = next;
    due_ = after(real_now(), limit);
  }

  // Sent before the worker exists, so `serve` can tell at once that it has no host.
  [[nodiscard]] int greet(int socket) const noexcept {
    timeval tick{};
    tick.tv_usec = std::chrono::microseconds(process_tick).count();
    for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      if (::setsockopt(socket, SOL_SOCKET, direction, &tick, sizeof tick) != 0) return errno;
    }
    const worker_limits limits{options_.max_message_bytes, options_.max_memory_bytes.value_or(0)};
    const std::string_view bytes(reinterpret_cast<const char*>(&limits), sizeof limits);
    return message_channel(socket).send(message_kind::greeting, 0, bytes, to_the_end) == transfer::done
               ? 0
               : errno;
  }

  [[nodiscard]] bool answers_the_request(const message_header& header) const noexcept {
    return header.call == calls_ && header.kind >= message_kind::reply &&
           header.kind <= message_kind::out_of_memory;
  }

  [[nodiscard]] bool is_spent(message_kind answer) const noexcept {
    return answer == message_kind::out_of_memory ||
           (options_.max_calls && calls_ >= static_cast<std::uint32_t>(*options_.max_calls));
  }

  // Linux resets the connection only if the worker left bytes unread, and a handler runs on a whole request.
  static bool proves_unread([[maybe_unused]] transfer moved) noexcept {
#if defined(__linux__) && !defined(SEAWALL_PORTABLE)
    return moved == transfer::reset;
#else
    return false;
#endif
  }

  worker_report fail(std::string problem) {
    kill();
    return {.is = result::failed, .problem = std::move(problem)};
  }

  worker_report lost(transfer how, const context& ctx) {
    if (how != transfer::closed && how != transfer::reset && how != transfer::abandoned) {
      return fail("wrote stray bytes to its connection");
    }
    // A dying process closes its descriptors first.
    const time_point limit = after(real_now(), grace);
    while (!process_.await_end(after(real_now(), start_tick))) {
      if (real_now() >= limit || must_stop(ctx)) return fail("closed its connection");
    }
    worker_report report = fail(process_.how_it_ended());
    report.signal = process_.signal();
    return report;
  }

  const process_pool_options& options_;
  const std::string program_;
  file_descriptor channel_;
  file_descriptor lifeline_;
  child_process process_;
  stage stage_ = stage::vacant;
  time_point due_;  // of starting, or of leaving
  std::uint32_t calls_ = 0;
};

}  // namespace seawall::detail
