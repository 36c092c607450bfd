// The network between a store and a PostgreSQL server, on loopback. It can lose what it is given, or speak
// TLS.
#pragma once

#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <list>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include "postgres_server.hpp"

namespace durable {

class relay {
 public:
  /// With TLS it sends each reply in as few records as it can, as a proxy does.
  enum class speaks : bool { plainly, tls };

  relay(const postgres_server& server, speaks how) : upstream_(server.home() / ".s.PGSQL.5432") {
    if (how == speaks::tls) make_certificate();
    sockaddr_in local{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof local;
    auto* const name = reinterpret_cast<sockaddr*>(&local);
    if (bind(listener_, name, size) != 0 || getsockname(listener_, name, &size) != 0 ||
        listen(listener_, 16) != 0)
      throw std::runtime_error("the relay cannot listen");
    port_ = ntohs(local.sin_port);
    acceptor_ = std::jthread([this] {
      std::list<std::jthread> links;
      for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;)
        links.emplace_back(
            [this, client, number = opened_++](const std::stop_token& stop) { serve(client, number, stop); });
    });
  }

  relay(const relay&) = delete;
  relay& operator=(const relay&) = delete;

  ~relay() {
    shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    close(listener_);
  }

  /// `address`, by way of this.
  [[nodiscard]] std::string to(const std::string& address) const {
    return address + " host=127.0.0.1 gssencmode=disable port=" + std::to_string(port_) +
           (tls_ ? " sslmode=require" : " sslmode=disable");
  }

  void silence_open_links() { silent_below_ = opened_.load(); }
  void silence_all_links() { silent_below_ = 1'000'000; }

  [[nodiscard]] int opened() const { return opened_; }
  [[nodiscard]] bool has_lost_bytes() const { return has_lost_bytes_; }

 private:
  template <class T>
  using owner = std::unique_ptr<T, void (*)(T*)>;

  void make_certificate() {
    const owner<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
    const owner<X509> certificate(X509_new(), X509_free);
    X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
    X509_set_pubkey(certificate.get(), key.get());
    X509_sign(certificate.get(), key.get(), EVP_sha256());
    tls_.reset(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_use_certificate(tls_.get(), certificate.get());
    SSL_CTX_use_PrivateKey(tls_.get(), key.get());
  }

  // The client asks in the clear whether it may start TLS.
  [[nodiscard]] owner<SSL> greet(int client) const {
    owner<SSL> session(tls_ ? SSL_new(tls_.get()) : nullptr, SSL_free);
    std::array<char, 8> question{};
    if (session && recv(client, question.data(), question.size(), MSG_WAITALL) > 0) {
      send(client, "S", 1, 0);
      SSL_set_fd(session.get(), client);
      SSL_accept(session.get());
    }
    return session;
  }

  static std::string receive(int from, SSL* session) {
    std::string bytes(65'536, '\0');
    const auto size = session != nullptr ? SSL_read(session, bytes.data(), static_cast<int>(bytes.size()))
                                         : read(from, bytes.data(), bytes.size());
    bytes.resize(size > 0 ? static_cast<std::size_t>(size) : 0);
    return bytes;
  }

  // ReadyForQuery ends each.
  static bool is_whole_reply(std::string_view bytes) {
    return bytes.substr(0, bytes.size() - 1).ends_with(std::string_view("Z\0\0\0\5", 5));
  }

  void serve(int client, int number, const std::stop_token& stop) {
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

    const owner<SSL> session = greet(client);
    const int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sockaddr_un name{AF_UNIX, {}};
    upstream_.copy(name.sun_path, sizeof name.sun_path - 1);
    bool is_open = connect(server, reinterpret_cast<sockaddr*>(&name), sizeof name) == 0;
    for (std::string reply; is_open && !stop.stop_requested();) {
      std::array<pollfd, 2> ends{{{client, POLLIN, 0}, {server, POLLIN, 0}}};
      if (poll(ends.data(), ends.size(), 10) <= 0) continue;
      const bool from_client = ends[0].revents != 0;
      const std::string bytes = from_client ? receive(client, session.get()) : receive(server, nullptr);
      is_open = !bytes.empty();
      if (number < silent_below_) {
        has_lost_bytes_ = true;
        if (!is_open && !from_client) await_stop(stop);  // nor does word of its end get through
      } else if (from_client || !session) {
        send(from_client ? server : client, bytes.data(), bytes.size(), 0);
      } else if (is_whole_reply(reply += bytes)) {
        SSL_write(session.get(), reply.data(), static_cast<int>(reply.size()));
        reply.clear();
      }
    }
    close(server);
    close(client);
  }

  static void await_stop(const std::stop_token& stop) {
    while (!stop.stop_requested()) poll(nullptr, 0, 10);
  }

  const std::string upstream_;
  const int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int port_ = 0;
  owner<SSL_CTX> tls_{nullptr, SSL_CTX_free};
  std::atomic<int> opened_ = 0;
  std::atomic<int> silent_below_ = 0;
  std::atomic<bool> has_lost_bytes_ = false;
  std::jthread acceptor_;
};

}  // namespace durable
