// The messages between a host and a worker: a fixed header, then bytes. One is under way at a time.
//
//     host: greeting          request          request ...  goodbye
//   worker:          ready            reply            threw
//
// Both sides are on one machine, so numbers are in its byte order.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "seawall/core/time.hpp"

namespace seawall::detail {

enum class message_kind : std::uint16_t {
  greeting,  ///< holds `worker_limits`
  ready,
  not_ready,  ///< holds the reason
  request,
  reply,
  reply_too_large,  ///< holds its size, as text
  threw,            ///< holds the exception's text
  out_of_memory,    ///< the same, from a worker that should be replaced
  goodbye,
};

/// Keeps its size and its first two fields in every version, so that any two versions can tell they differ.
struct message_header {
  static constexpr std::uint32_t our_mark = 0x4c415753;
  static constexpr std::uint16_t our_version = 1;

  std::uint32_t mark = our_mark;
  std::uint16_t version = our_version;
  message_kind kind{};
  std::uint32_t call = 0;  ///< an answer repeats its request's
  std::uint32_t size = 0;
};

static_assert(sizeof(message_header) == 16);

struct worker_limits {
  std::uint64_t message_bytes = 0;
  std::uint64_t memory_bytes = 0;  ///< zero for no limit
};

/// For every kind but requests and replies.
inline constexpr std::size_t longest_note = 4096;

struct channel_message {
  message_header header;
  std::string body;
};

enum class transfer : std::uint8_t {
  done,
  closed,
  reset,  ///< closed with bytes unread, where the system tells that apart
  abandoned,
  garbled,
  other_version,
};

/// Does not own its socket. `go_on()` is asked whenever a transfer pauses: after each part of it, at a
/// signal, and at the socket's timeout if it has one.
class message_channel {
 public:
  explicit message_channel(int socket) noexcept : socket_(socket) {}

  template <std::predicate GoOn>
  transfer send(message_kind kind, std::uint32_t call, std::string_view body, GoOn go_on) const {
    message_header header{.kind = kind, .call = call, .size = static_cast<std::uint32_t>(body.size())};
    std::array<iovec, 2> parts{{{&header, sizeof header}, {const_cast<char*>(body.data()), body.size()}}};
    msghdr whole{};
    whole.msg_iov = parts.data();
    whole.msg_iovlen = parts.size();
    for (;;) {
      const ssize_t count = ::sendmsg(socket_, &whole, MSG_NOSIGNAL);
      if (count < 0 && !is_pause(errno)) return transfer::closed;
      auto sent = static_cast<std::size_t>(larger<ssize_t>(count, 0));
      for (iovec& part : parts) {
        const std::size_t taken = smaller(sent, part.iov_len);
        part = {static_cast<char*>(part.iov_base) + taken, part.iov_len - taken};
        sent -= taken;
      }
      if (parts[0].iov_len + parts[1].iov_len == 0) return transfer::done;
      if (!go_on()) return transfer::abandoned;
    }
  }

  /// `limit` is for requests and replies. Nothing is allocated for a message that is over its limit.
  template <std::predicate GoOn>
  transfer receive(channel_message& into, std::size_t limit, GoOn go_on) const {
    // A small message comes with its header, in one system call.
    std::array<char, 4096> start;
    message_header& header = into.header;
    std::size_t have = 0;
    const transfer begun = read(start.data(), sizeof header, start.size(), have, go_on);
    if (begun != transfer::done) return begun;
    std::memcpy(&header, start.data(), sizeof header);
    have -= sizeof header;

    if (header.mark != message_header::our_mark) return transfer::garbled;
    if (header.version != message_header::our_version) return transfer::other_version;
    const bool is_users = header.kind == message_kind::request || header.kind == message_kind::reply;
    if (header.size > (is_users ? limit : longest_note) || have > header.size) return transfer::garbled;

    into.body.assign(start.data() + sizeof header, have);
    into.body.resize(header.size);
    return read(into.body.data(), header.size, header.size, have, go_on);
  }

 private:
  static bool is_pause(int error) noexcept { return error == EAGAIN || error == EINTR; }

  template <class GoOn>
  transfer read(char* buffer, std::size_t least, std::size_t most, std::size_t& have, GoOn& go_on) const {
    while (have < least) {
      const ssize_t count = ::recv(socket_, buffer + have, most - have, 0);
      if (count == 0) return transfer::closed;
      if (count < 0 && !is_pause(errno)) return errno == ECONNRESET ? transfer::reset : transfer::closed;
      have += static_cast<std::size_t>(larger<ssize_t>(count, 0));
      if (have < least && !go_on()) return transfer::abandoned;
    }
    return transfer::done;
  }

  int socket_;
};

/// A `go_on` for a transfer that nothing ends early.
inline bool to_the_end() noexcept {
  return true;
}

}  // namespace seawall::detail
