// How a worker's process is started, and how its end is found out.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "seawall/core/time.hpp"
#include "seawall/process/lifeline.hpp"

#ifndef _GNU_SOURCE
extern "C" char** environ;
#endif

namespace seawall::detail {

/// Processes live in real time, whichever clock a pipeline has.
inline time_point real_now() noexcept {
  return std::chrono::steady_clock::now();
}

inline std::string signal_name(int signal) {
  constexpr std::pair<int, const char*> names[] = {
      {SIGABRT, "SIGABRT"}, {SIGALRM, "SIGALRM"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGHUP, "SIGHUP"},   {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"},
      {SIGPIPE, "SIGPIPE"}, {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGSYS, "SIGSYS"},
      {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}, {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"},
      {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"},
  };
  std::string text = "signal " + std::to_string(signal);
  for (const auto& [number, name] : names) {
    if (number == signal) text.append(" (").append(name).append(")");
  }
  return text;
}

/// One child process, and the group that it leads. When the child is found to have ended, the rest of its
/// group is killed and it is reaped. No signal is sent after that, for its id may be another's by then.
///
/// Nothing here needs SIGCHLD, or waits for any other child. For one thread at a time.
class child_process : pinned {
 public:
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

/// What to start for `name`. A relative path to a program is made absolute, since the host may change its
/// working folder before a worker is replaced.
inline std::string anchored_program(const std::string& name) {
  const bool is_relative = name.find('/') != std::string::npos && name.front() != '/';
  std::array<char, 4096> folder{};
  if (!is_relative || ::access(name.c_str(), X_OK) != 0) return name;
  return ::getcwd(folder.data(), folder.size()) == nullptr ? name : folder.data() + ('/' + name);
}

/// Starts a worker with nothing of the host's but its environment, its working folder and where it prints.
/// `posix_spawn` runs none of the host's code in the child, so this is safe whatever other threads are doing.
class spawner : pinned {
 public:
  spawner(int channel, int lifeline) noexcept
      : actions_error_(::posix_spawn_file_actions_init(&actions_)),
        attributes_error_(::posix_spawnattr_init(&attributes_)),
        lifeline_(lifeline) {
    note(actions_error_);
    note(attributes_error_);
    if (error_ != 0) return;
    reset_signals();
    fill_standard_descriptors();
    note(::posix_spawn_file_actions_adddup2(&actions_, channel, worker_channel));
    note(::posix_spawn_file_actions_adddup2(&actions_, lifeline, worker_lifeline));
    close_the_rest();
  }

  ~spawner() {
    if (actions_error_ == 0) ::posix_spawn_file_actions_destroy(&actions_);
    if (attributes_error_ == 0) ::posix_spawnattr_destroy(&attributes_);
  }

  /// Returns an `errno` value, or zero. The process leads a group of its own.
  [[nodiscard]] int spawn(const std::string& program, const std::vector<std::string>& command, pid_t& id) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
    arguments.push_back(nullptr);
    if (error_ == 0)
      note(::posix_spawnp(&id, program.c_str(), &actions_, &attributes_, arguments.data(), environ));
    if (error_ == 0) arm_lifeline(id);
    return error_;
  }

 private:
  void note(int error) noexcept {
    if (error_ == 0) error_ = error;
  }

  // Blocked and ignored signals would outlast the exec.
  void reset_signals() noexcept {
    sigset_t signals;
    sigemptyset(&signals);
    note(::posix_spawnattr_setsigmask(&attributes_, &signals));
    sigfillset(&signals);
    sigdelset(&signals, SIGKILL);
    sigdelset(&signals, SIGSTOP);
    note(::posix_spawnattr_setsigdefault(&attributes_, &signals));
    note(::posix_spawnattr_setpgroup(&attributes_, 0));
    note(::posix_spawnattr_setflags(&attributes_,
                                    POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP));
  }

  // One that is left closed would be given to the first file that the worker opens.
  void fill_standard_descriptors() noexcept {
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      const int flags = ::fcntl(standard, F_GETFD);
      if (standard != STDIN_FILENO && flags >= 0 && (flags & FD_CLOEXEC) == 0) continue;
      note(::posix_spawn_file_actions_addopen(&actions_, standard, "/dev/null", O_RDWR, 0));
    }
  }

#if defined(__GLIBC__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234 && !defined(SEAWALL_PORTABLE)
  void close_the_rest() noexcept {
    note(::posix_spawn_file_actions_addclosefrom_np(&actions_, worker_lifeline + 1));
  }
#else
  // Misses only one that another thread opens at this moment, and without O_CLOEXEC.
  void close_the_rest() noexcept {
    DIR* const open_now = ::opendir("/dev/fd");
    if (open_now == nullptr) {
      const long limit = ::sysconf(_SC_OPEN_MAX);
      for (int number = 0; number < limit; ++number) close_in_child(number);
      return;
    }
    while (const dirent* entry = ::readdir(open_now)) {  // NOLINT(concurrency-mt-unsafe): our own stream
      const std::string_view name = entry->d_name;
      int number = 0;
      std::from_chars(name.data(), name.data() + name.size(), number);
      close_in_child(number);
    }
    ::closedir(open_now);
  }

  void close_in_child(int number) noexcept {
    if (number <= worker_lifeline) return;
    const int flags = ::fcntl(number, F_GETFD);
    if (flags >= 0 && (flags & FD_CLOEXEC) == 0) note(::posix_spawn_file_actions_addclose(&actions_, number));
  }
#endif

  // The kernel then kills the whole group as the host's end closes, even before the worker has reached
  // `serve`. PR_SET_PDEATHSIG would follow the thread that spawned it. The portable twin is `host_watch`.
  void arm_lifeline([[maybe_unused]] pid_t group) const noexcept {
#if defined(__linux__) && !defined(SEAWALL_PORTABLE)
    ::fcntl(lifeline_, F_SETOWN, -group);
    ::fcntl(lifeline_, F_SETSIG, SIGKILL);
    ::fcntl(lifeline_, F_SETFL, O_ASYNC);
#endif
  }

  posix_spawn_file_actions_t actions_;
  posix_spawnattr_t attributes_;
  const int actions_error_;
  const int attributes_error_;
  [[maybe_unused]] const int lifeline_;
  int error_ = 0;
};

}  // namespace seawall::detail
