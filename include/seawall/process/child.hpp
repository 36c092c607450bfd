// One child process, and the group that it leads. When the child is found to have ended, the rest of its
// group is killed and it is reaped. No signal is sent after that, for its id may be another's by then.
//
// Nothing here needs SIGCHLD, or waits for any other child. For one thread at a time.
#pragma once

#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "seawall/core/time.hpp"
#include "seawall/detail/list.hpp"

namespace seawall::detail {

/// Processes live in real time, whichever clock a pipeline has.
inline time_point real_now() noexcept {
  return std::chrono::steady_clock::now();
}

inline std::string signal_name(int signal) {
  constexpr std::array<std::pair<int, const char*>, 18> names{{{SIGABRT, "SIGABRT"},
                                                               {SIGALRM, "SIGALRM"},
                                                               {SIGBUS, "SIGBUS"},
                                                               {SIGFPE, "SIGFPE"},
                                                               {SIGHUP, "SIGHUP"},
                                                               {SIGILL, "SIGILL"},
                                                               {SIGINT, "SIGINT"},
                                                               {SIGKILL, "SIGKILL"},
                                                               {SIGPIPE, "SIGPIPE"},
                                                               {SIGQUIT, "SIGQUIT"},
                                                               {SIGSEGV, "SIGSEGV"},
                                                               {SIGSYS, "SIGSYS"},
                                                               {SIGTERM, "SIGTERM"},
                                                               {SIGTRAP, "SIGTRAP"},
                                                               {SIGUSR1, "SIGUSR1"},
                                                               {SIGUSR2, "SIGUSR2"},
                                                               {SIGXCPU, "SIGXCPU"},
                                                               {SIGXFSZ, "SIGXFSZ"}}};
  std::string text = "signal " + std::to_string(signal);
  for (const auto& [number, name] : names) {
    if (number == signal) text.append(" (").append(name).append(")");
  }
  return text;
}

class child_process : pinned {
 public:
  child_process() = default;
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;

  ~child_process() {
    kill();
    await_end(never);
  }

  /// Only when the last one has ended.
  void adopt(pid_t id) noexcept {
    id_ = id;
    status_.reset();
  }

  void kill() const noexcept {
    if (id_ == 0) return;
    ::kill(-id_, SIGKILL);
    ::kill(id_, SIGKILL);  // it may have joined another group
  }

  /// Does not block. True also if there has been none.
  bool has_ended() noexcept {
    if (id_ == 0) return true;
    siginfo_t found{};
    // Not reaped yet, so that its id stays ours while the group is killed.
    const bool is_ours = ::waitid(P_PID, static_cast<id_t>(id_), &found, WEXITED | WNOHANG | WNOWAIT) == 0;
    if (is_ours ? found.si_pid == 0 : errno != ECHILD) return false;
    ::kill(-id_, SIGKILL);
    int status = 0;
    if (is_ours && ::waitpid(id_, &status, WNOHANG) == id_) status_ = status;
    id_ = 0;
    return true;
  }

  /// POSIX has no wait for one child with a time limit, so this looks, at growing intervals.
  bool await_end(time_point limit) noexcept {
    duration pause = std::chrono::microseconds(20);
    while (!has_ended()) {
      if (real_now() >= limit) return false;
      std::this_thread::sleep_for(pause);
      pause = smaller<duration>(pause * 2, std::chrono::milliseconds(2));
    }
    return true;
  }

  // The rest are for a child that has ended.

  [[nodiscard]] int signal() const noexcept {
    return status_ && WIFSIGNALED(*status_) ? WTERMSIG(*status_) : 0;
  }

  [[nodiscard]] std::string how_it_ended() const {
    if (!status_) return "ended, and the host ignores SIGCHLD or took its exit status";
    if (signal() != 0) return "was killed by " + signal_name(signal());
    return "exited with status " + std::to_string(WEXITSTATUS(*status_));
  }

 private:
  pid_t id_ = 0;
  std::optional<int> status_;
};

}  // namespace seawall::detail
