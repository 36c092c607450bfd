// Descriptors that close themselves, and the socket pairs that tie a worker to its host.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <utility>

namespace seawall::detail {

/// Where a worker finds its ends of the two socket pairs.
inline constexpr int worker_channel = 3;
inline constexpr int worker_lifeline = 4;  ///< nothing is written to it: it closes when the host is gone

class descriptor {
 public:
  descriptor() = default;
  explicit descriptor(int number) noexcept : number_(number) {}
  descriptor(descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

  descriptor& operator=(descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  ~descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const noexcept { return number_; }

 private:
  int number_ = -1;
};

struct socket_pair {
  descriptor hosts;
  descriptor workers;

  /// Returns an `errno` value, or zero.
  [[nodiscard]] int open() noexcept {
    std::array<int, 2> ends{};
#ifdef SOCK_CLOEXEC
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return errno;
#else
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return errno;
    for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
#endif
    socket_pair made{descriptor(ends[0]), descriptor(ends[1])};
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

}  // namespace seawall::detail
