// The imaginary program that the samples in the docs are part of. It is compiled, and never linked.
#pragma once

#include <chrono>
#include <coroutine>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>

#include <seawall/seawall.hpp>

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

struct quote {
  static quote unavailable();

  double price = 0;
};

/// Throws when it fails.
struct quote_client {
  quote get(std::string_view symbol);
  quote get(std::string_view symbol, std::chrono::nanoseconds timeout);
  void abort();
};

struct response {
  int status = 0;  ///< zero if there was no connection
  std::chrono::seconds retry_after{};
  std::string body;
  std::map<std::string, std::string> headers{};
};

/// Returns its failures.
struct http_client {
  response get(std::string_view path, int timeout_ms);
  response post(std::string_view path, std::string_view idempotency_key);
};

struct quote_cache {
  /// Throws if it has none.
  quote last(std::string_view symbol);
};

template <class T>
struct task {
  struct promise_type {
    task get_return_object();
    std::suspend_always initial_suspend();
    std::suspend_always final_suspend() noexcept;
    void return_void();
    void unhandled_exception();
  };

  [[nodiscard]] bool await_ready() const;
  void await_suspend(std::coroutine_handle<> caller);
  T await_resume();
};

struct remote_client {
  struct request {
    void cancel();
  };

  std::shared_ptr<request> get(std::string_view symbol, std::chrono::nanoseconds timeout,
                               std::function<void(quote)> done);
  task<quote> get(std::string_view symbol, std::stop_token stop);
};

struct event_loop {
  void post(std::function<void()> work);
  int add_timer(std::chrono::nanoseconds delay, std::function<void()> work);
  void remove_timer(int id);
};

void show(const quote& latest);
void log_line(std::string_view text);
std::string resolve(const std::string& host);

extern quote_client client;
extern remote_client remote;
extern event_loop loop;
extern http_client http;
extern quote_cache cache;
extern const seawall::pipeline<seawall::retry, seawall::timeout> quotes;

// Its folder is on the include path where gRPC is installed.
#if __has_include("quotes.grpc.pb.h")
#include <grpcpp/grpcpp.h>

#include "quotes.grpc.pb.h"

extern const std::shared_ptr<grpc::Channel> channel;
extern const std::shared_ptr<market::Quotes::Stub> stub;
extern const market::QuoteRequest request;
#endif
