// A loopback server that echoes one number on each connection, when it feels like it.
#pragma once

#include <asio/awaitable.hpp>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/read.hpp>
#include <asio/steady_timer.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/write.hpp>
#include <chrono>
#include <cstdint>
#include <random>
#include <utility>

namespace flaky {

using asio::ip::tcp;

inline asio::awaitable<void> sleep_for(std::chrono::milliseconds length) {
  asio::steady_timer timer(co_await asio::this_coro::executor, length);
  co_await timer.async_wait(asio::use_awaitable);
}

struct server_tally {
  int prompt = 0;
  int slow = 0;
  int dropped = 0;
  int hung = 0;
};

class server {
 public:
  explicit server(asio::io_context& io) : acceptor_(io), closed_port_(io) {
    const tcp::endpoint any_port(asio::ip::address_v4::loopback(), 0);
    acceptor_ = tcp::acceptor(io, any_port);
    // Bound and not listening: it refuses every connection, and no other program can take the port.
    closed_port_.open(tcp::v4());
    closed_port_.bind(any_port);
    asio::co_spawn(io, accept_all(), asio::detached);
  }

  [[nodiscard]] tcp::endpoint address() const {
    return down_ ? closed_port_.local_endpoint() : acceptor_.local_endpoint();
  }

  [[nodiscard]] const server_tally& tally() const { return tally_; }

  void set_down(bool down) { down_ = down; }
  void stop() { acceptor_.close(); }

 private:
  asio::awaitable<void> accept_all() {
    for (;;) {
      tcp::socket peer = co_await acceptor_.async_accept(asio::use_awaitable);
      asio::co_spawn(acceptor_.get_executor(), serve(std::move(peer)), asio::detached);
    }
  }

  // A client that leaves makes a read or a write throw, which ends this.
  asio::awaitable<void> serve(tcp::socket peer) {
    std::uint32_t number = 0;
    const auto message = asio::buffer(&number, sizeof number);
    co_await asio::async_read(peer, message, asio::use_awaitable);

    const auto roll = dice_() % 100;
    if (roll < 10) {
      ++tally_.dropped;
    } else if (roll < 13) {
      ++tally_.hung;
      co_await asio::async_read(peer, message, asio::use_awaitable);
    } else {
      const bool slow = roll < 33;
      ++(slow ? tally_.slow : tally_.prompt);
      if (slow) co_await sleep_for(std::chrono::milliseconds(50));
      co_await asio::async_write(peer, message, asio::use_awaitable);
    }
  }

  tcp::acceptor acceptor_;
  tcp::socket closed_port_;
  std::minstd_rand dice_;
  server_tally tally_;
  bool down_ = false;
};

}  // namespace flaky
