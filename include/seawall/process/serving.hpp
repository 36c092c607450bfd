// The worker's side: meets the host, answers its requests, and does not outlive it.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sysexits.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "seawall/detail/exceptions.hpp"
#include "seawall/detail/utf8.hpp"
#include "seawall/process/channel.hpp"
#include "seawall/process/lifeline.hpp"

namespace seawall::detail {

/// Ends the worker, with whatever it has started. The pool gave it a process group of its own.
[[noreturn]] inline void follow_the_host() noexcept {
  ::kill(0, SIGKILL);
  ::_exit(EX_UNAVAILABLE);
}

class worker_session {
 public:
  using handler = shared_function<std::string(std::string_view)>;

  /// Returns an exit status.
  int serve(const handler& handle) {
    if (!is_greeted()) {
      std::fputs("seawall: this program is a worker, which only a seawall::process_pool can start\n", stderr);
      return EX_USAGE;
    }
    keep_from_children();
    // Notices the host's death while the handler spins or blocks. The lifeline is not enough if a fork of the
    // host holds it open, nor the parent's id if a script stands between the two.
    ticker host_watch;  // before the memory limit, which its stack might not fit under
    host_watch.start([parent = ::getppid()] {
      if (::getppid() != parent || is_readable(worker_lifeline)) follow_the_host();
    });
    if (!meet_host()) return EX_PROTOCOL;
    for (;;) {
      channel_message request;
      if (channel_.receive(request, limits_.message_bytes, to_the_end) != transfer::done) follow_the_host();
      if (request.header.kind != message_kind::request) return EX_OK;
      call_ = request.header.call;
      answer(handle, request.body);
    }
  }

 private:
  // Takes nothing from the descriptor, which may be another's.
  static bool is_greeted() noexcept {
    message_header header;
    return is_readable(worker_channel) &&
           ::recv(worker_channel, &header, sizeof header, MSG_PEEK) == static_cast<ssize_t>(sizeof header) &&
           header.mark == message_header::our_mark;
  }

  // A child that held the socket open would hide the worker's death.
  static void keep_from_children() noexcept {
    for (const int ours : {worker_channel, worker_lifeline}) ::fcntl(ours, F_SETFD, FD_CLOEXEC);
    ::pthread_atfork(nullptr, nullptr, [] {
      // A grandchild's descriptors are its own business.
      if (std::exchange(is_the_worker, false)) ::close(worker_channel);
    });
  }

  bool meet_host() {
    channel_message greeting;
    std::string problem = "it could not read the host's greeting";  // of another version, the host sees ours
    if (channel_.receive(greeting, 0, to_the_end) == transfer::done &&
        greeting.body.size() == sizeof limits_) {
      std::memcpy(&limits_, greeting.body.data(), sizeof limits_);
      problem = limit_memory();
    }
    send(problem.empty() ? message_kind::ready : message_kind::not_ready, problem);
    return problem.empty();
  }

  // Returns the problem, if any. A limit that is lower already stays.
  [[nodiscard]] std::string limit_memory() const {
    if (limits_.memory_bytes == 0) return {};
    rlimit limit{};
    if (::getrlimit(RLIMIT_AS, &limit) == 0) {
      limit.rlim_cur = limit.rlim_max = smaller(limit.rlim_cur, static_cast<rlim_t>(limits_.memory_bytes));
      if (::setrlimit(RLIMIT_AS, &limit) == 0) return {};
    }
    const int error = errno;
    return "it could not limit its memory: " + std::generic_category().message(error);
  }

  void answer(const handler& handle, std::string_view request) const {
    std::string reply;
    const std::exception_ptr error = exception_from([&] { reply = handle(request); });
    if (!is_the_worker) ::_exit(EX_SOFTWARE);  // a child of the handler has returned from it
    std::fflush(stdout);                       // or a later kill would lose what was printed
    if (error) return send_exception(error);
    if (reply.size() <= limits_.message_bytes) return send(message_kind::reply, reply);
    send(message_kind::reply_too_large, std::to_string(reply.size()));
  }

  // Allocates nothing, for memory may be what has run out.
  void send_exception(const std::exception_ptr& error) const {
    const auto always = [](const std::bad_alloc& /*full*/) { return true; };
    const bool is_full = visit_exception<std::bad_alloc>(error, always, false);
    const message_kind kind = is_full ? message_kind::out_of_memory : message_kind::threw;
    const auto send_text = [&](const std::exception& known) {
      send(kind, shortened(known.what(), longest_note));
      return true;
    };
    if (!visit_exception<std::exception>(error, send_text, false)) {
      send(kind, "something that is not a std::exception");
    }
  }

  void send(message_kind kind, std::string_view body) const noexcept {
    if (channel_.send(kind, call_, body, to_the_end) != transfer::done) follow_the_host();
  }

  static inline bool is_the_worker = true;

  message_channel channel_{worker_channel};
  worker_limits limits_;
  std::uint32_t call_ = 0;
};

}  // namespace seawall::detail
