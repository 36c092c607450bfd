// What ties a worker to its host: two socket pairs, and a thread on each side that looks for the other's
// death.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "seawall/core/parker.hpp"
#include "seawall/detail/function.hpp"
#include "seawall/detail/list.hpp"

namespace seawall::detail {

/// Where a worker finds its ends of the two socket pairs.
inline constexpr int worker_channel = 3;
inline constexpr int worker_lifeline = 4;  ///< nothing is written to it: it closes when the host is gone

class file_descriptor {
 public:
  file_descriptor() = default;
  explicit file_descriptor(int number) noexcept : number_(number) {}
  file_descriptor(file_descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

  file_descriptor& operator=(file_descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  ~file_descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const noexcept { return number_; }

 private:
  int number_ = -1;
};

struct socket_pair {
  file_descriptor hosts;
  file_descriptor workers;

  /// Returns an `errno` value, or zero.
  [[nodiscard]] int open() noexcept {
    std::array<int, 2> ends{};
#ifdef SOCK_CLOEXEC
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return errno;
#else
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return errno;
    for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
#endif
    socket_pair made{file_descriptor(ends[0]), file_descriptor(ends[1])};
    // In a host that has closed its standard descriptors, what it prints would go into this pair. So the pair
    // only holds its numbers while another is made, until there is one that no worker's number collides with.
    if (ends[0] <= worker_lifeline || ends[1] <= worker_lifeline) return open();
    *this = std::move(made);
    return 0;
  }
};

/// Whether there is something to read, or the other end has closed.
[[nodiscard]] inline bool is_readable(int socket, std::chrono::milliseconds patience = {}) noexcept {
  pollfd watched{};
  watched.fd = socket;
  watched.events = POLLIN;
  return ::poll(&watched, 1, static_cast<int>(patience.count())) > 0;
}

/// How often a pool and its workers look for what does not wake them, such as a death while another process
/// holds the socket open.
inline constexpr std::chrono::milliseconds process_tick{100};

/// A thread that does one thing at each tick of real time. It takes none of the process's signals.
class ticker : pinned {
 public:
  ~ticker() { stop(); }

  /// Once. `action` must not throw.
  void start(shared_function<void()> action) {
    const signals_blocked inherited;
    thread_ = std::thread([this, action = std::move(action)] {
      for (;;) {
        end_.park(after(std::chrono::steady_clock::now(), process_tick));
        if (end_.completed()) return;
        action();
      }
    });
  }

  void stop() noexcept {
    end_.complete();
    if (thread_.joinable()) thread_.join();
  }

 private:
  class signals_blocked : detail::pinned {
   public:
    signals_blocked() noexcept {
      sigset_t all;
      sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &before_);
    }

    ~signals_blocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

   private:
    sigset_t before_;
  };

  parker end_;
  std::thread thread_;
};

}  // namespace seawall::detail
