#include "dependency.hpp"

#include <fmt/core.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <httplib.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <utility>

#include "quotes.grpc.pb.h"

namespace service {
namespace {

// Long enough that a kill or a reload finds calls in flight.
constexpr std::chrono::milliseconds work_time(2);

/// Tells the parent that the server is listening, and exits when the parent's end of the link closes.
[[noreturn]] void report_and_await_parent() {
  char byte = 0;
  const bool orderly = ::write(STDIN_FILENO, &byte, 1) == 1 && ::read(STDIN_FILENO, &byte, 1) == 0;
  std::_Exit(orderly ? EXIT_SUCCESS : EXIT_FAILURE);
}

[[noreturn]] void serve_catalog(int port) {
  httplib::Server server;
  server.set_socket_options(examples::allow_sharing);
  server.set_tcp_nodelay(true);
  server.set_keep_alive_max_count(1000);
  server.Get("/products/ACME", [](const httplib::Request& /*request*/, httplib::Response& response) {
    std::this_thread::sleep_for(work_time);
    response.set_content(std::string(product_name), "text/plain");
  });
  if (!server.bind_to_port(examples::loopback, port)) throw std::runtime_error("the catalog cannot listen");
  const std::jthread acceptor([&] { server.listen_after_bind(); });
  report_and_await_parent();
}

struct quote_source final : market::Quotes::Service {
  grpc::Status Get(grpc::ServerContext* /*served*/, const market::QuoteRequest* request,
                   market::QuoteReply* reply) override {
    std::this_thread::sleep_for(work_time);
    reply->set_symbol(request->symbol());
    reply->set_price(product_price);
    return grpc::Status::OK;
  }
};

[[noreturn]] void serve_quotes(int port) {
  quote_source source;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(fmt::format("{}:{}", examples::loopback, port), grpc::InsecureServerCredentials());
  const auto server = builder.RegisterService(&source).BuildAndStart();
  if (!server) throw std::runtime_error("the quotes server cannot listen");
  report_and_await_parent();
}

}  // namespace

void serve(std::string_view name, int port) {
  ::closefrom(STDERR_FILENO + 1);  // or it would hold the parent's connections open
  if (name == "catalog") serve_catalog(port);
  serve_quotes(port);
}

dependency::dependency(std::string program, std::string name)
    : program_(std::move(program)), name_(std::move(name)) {
  start();
}

void dependency::start() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start " + name_);
  }
  link_ = ends[0];

  std::string flag = "--serve";
  std::string port = std::to_string(port_.number());
  std::array<char*, 5> arguments{program_.data(), flag.data(), name_.data(), port.data(), nullptr};
  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, program_.c_str(), &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  if (error == 0) pid_ = child;

  char byte = 0;
  if (::read(link_, &byte, 1) == 1) return;
  kill();
  throw std::system_error(error != 0 ? error : ECHILD, std::generic_category(), "cannot start " + name_);
}

void dependency::kill() noexcept {
  if (pid_ != 0) {
    ::kill(pid_, SIGKILL);
    ::waitpid(std::exchange(pid_, 0), nullptr, 0);
  }
  if (link_ >= 0) ::close(std::exchange(link_, -1));
}

std::string dependency::address() const {
  return fmt::format("{}:{}", examples::loopback, port_.number());
}

}  // namespace service
