// Enough of an SMTP server for libcurl, on an ephemeral loopback port.
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>

#include "ledger.hpp"

namespace stock_alerts {

/// Nothing at the end of the stream. The line's ending is dropped.
inline std::optional<std::string> read_line(std::FILE* stream) {
  std::string line;
  for (int next = 0; (next = std::fgetc(stream)) != EOF;) {
    if (next == '\n') return line;
    if (next != '\r') line += static_cast<char>(next);
  }
  return std::nullopt;
}

/// Its clients must be gone before it is destroyed.
class smtp_server {
 public:
  explicit smtp_server(ledger& book) : book_(book), listener_(socket(AF_INET, SOCK_STREAM, 0)) {
    address_.sin_family = AF_INET;
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* const any = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    if (bind(listener_, any, size) != 0 || listen(listener_, 16) != 0 ||
        getsockname(listener_, any, &size) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot listen for SMTP");
    }
    acceptor_ = std::jthread([this] {
      std::list<std::jthread> sessions;
      for (int peer = 0; (peer = accept(listener_, nullptr, nullptr)) >= 0;) {
        sessions.emplace_back([this, peer] { converse(peer); });
      }
    });
  }

  smtp_server(const smtp_server&) = delete;
  smtp_server& operator=(const smtp_server&) = delete;

  ~smtp_server() {
    shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    close(listener_);
  }

  [[nodiscard]] std::string url() const {
    return "smtp://127.0.0.1:" + std::to_string(ntohs(address_.sin_port)) + "/example.com";
  }

  /// While set, it is slow and then asks the sender to come back later.
  std::atomic<bool> degraded = false;
  std::atomic<int> refusals = 0;

 private:
  void converse(int peer) {
    std::FILE* const input = fdopen(peer, "r");
    const auto say = [&](std::string_view reply) { send(peer, reply.data(), reply.size(), MSG_NOSIGNAL); };
    say("220 example.com\r\n");
    while (const auto command = read_line(input)) {
      if (command->starts_with("MAIL") && degraded) {
        ++refusals;
        std::this_thread::sleep_for(30ms);
        say("451 4.3.2 Try again later\r\n");
      } else if (command->starts_with("RCPT TO:<gone@")) {
        say("550 5.1.1 No such mailbox\r\n");
      } else if (*command == "DATA") {
        say("354 Go ahead\r\n");
        if (take_mail(input)) say("250 Taken\r\n");
      } else {
        say(*command == "QUIT" ? "221 Bye\r\n" : "250 OK\r\n");
      }
    }
    std::fclose(input);
  }

  bool take_mail(std::FILE* input) {
    constexpr std::string_view header = "X-Alert: ";
    std::string id;
    std::string last_line;
    while (const auto line = read_line(input)) {
      if (*line == ".") {
        book_.receive(id, {channel::mail, last_line});
        return true;
      }
      if (line->starts_with(header)) id = line->substr(header.size());
      last_line = *line;
    }
    return false;
  }

  ledger& book_;
  int listener_;
  sockaddr_in address_{};
  std::jthread acceptor_;
};

}  // namespace stock_alerts
