// An HTTP/1.1 server on loopback, on bare sockets, so that a test can see every byte and cut any connection.
#pragma once

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "support/threads.hpp"

namespace seawall::test {

struct seen_request {
  int connection = 0;  ///< counts from 1
  std::string head;    ///< up to and including the blank line
  std::string body;
};

/// With no bytes and no hang-up, the server stays silent.
struct answer {
  std::string bytes;
  bool hang_up = false;
};

inline answer reply_with(int status, const std::string& body = "", const std::string& header_lines = "") {
  return {"HTTP/1.1 " + std::to_string(status) + " X\r\n" + header_lines +
          "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body};
}

inline const answer silence;
inline const answer hang_up{"", true};

/// Holds a port, and refuses connections to it until `start`.
class raw_server {
 public:
  raw_server() {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(listener_, reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size), 0);
    port_ = ntohs(address.sin_port);
  }

  raw_server(const raw_server&) = delete;
  raw_server& operator=(const raw_server&) = delete;

  ~raw_server() {
    shutdown(listener_, SHUT_RDWR);
    if (acceptor_.joinable()) acceptor_.join();
    for (const int peer : peers_) shutdown(peer, SHUT_RDWR);
    threads_.clear();
    for (const int peer : peers_) close(peer);
    close(listener_);
  }

  /// The nth request gets the nth answer. The last answer is repeated.
  void start(std::vector<answer> script) {
    script_ = std::move(script);
    ASSERT_EQ(listen(listener_, 64), 0);
    acceptor_ = in_thread([this] {
      for (int peer = 0; (peer = accept(listener_, nullptr, nullptr)) >= 0;) {
        peers_.push_back(peer);
        threads_.push_back(in_thread([this, peer, number = static_cast<int>(peers_.size())] {
          opened.step();
          serve(peer, number);
          shutdown(peer, SHUT_RDWR);
          closed.step();
        }));
      }
    });
  }

  [[nodiscard]] std::string url(const std::string& scheme = "http") const {
    return scheme + "://127.0.0.1:" + std::to_string(port_) + "/";
  }

  [[nodiscard]] std::vector<seen_request> requests() const {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

  progress opened;
  progress received;
  progress closed;

 private:
  void serve(int peer, int connection) {
    std::string input;
    const auto read_more = [&] {
      std::array<char, 16384> chunk{};
      const ssize_t size = recv(peer, chunk.data(), chunk.size(), 0);
      if (size > 0) input.append(chunk.data(), static_cast<std::size_t>(size));
      return size > 0;
    };
    for (;;) {
      while (input.find("\r\n\r\n") == std::string::npos) {
        if (!read_more()) return;
      }
      const std::string head = input.substr(0, input.find("\r\n\r\n") + 4);
      const std::size_t at = head.find("Content-Length: ");
      const std::size_t length = at == std::string::npos ? 0 : std::stoul(head.substr(at + 16));
      while (input.size() < head.size() + length) {
        if (!read_more()) return;
      }
      const answer& next = record({connection, head, input.substr(head.size(), length)});
      input.erase(0, head.size() + length);
      send(peer, next.bytes.data(), next.bytes.size(), MSG_NOSIGNAL);
      if (next.hang_up) return;
    }
  }

  const answer& record(seen_request request) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(std::move(request));
    received.step();
    return script_[std::min(requests_.size(), script_.size()) - 1];
  }

  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  int port_ = 0;
  std::vector<answer> script_;
  mutable std::mutex mutex_;
  std::vector<seen_request> requests_;
  std::vector<int> peers_;
  std::vector<std::jthread> threads_;
  std::jthread acceptor_;
};

}  // namespace seawall::test
