// Unary gRPC calls as operations, for blocking and callback stubs. CMake target: seawall::grpc.
//
//     const std::shared_ptr stub = Quotes::NewStub(channel);
//     auto result = quotes.try_call(seawall::grpc_call(stub, &Quotes::Stub::Get, request));
//
// Each attempt has its own `ClientContext` and reply, with the attempt's deadline and cancellation and the
// call's idempotency key. An operation owns its stub and request, and can be copied and invoked concurrently,
// so the pipeline may have a hedge or a thread pool. The options' functions are then called concurrently too.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/channel_arguments.h>

#include <chrono>
#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "seawall/adapters/grpc/attempt.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/seawall.hpp"

namespace seawall {

/// An operation that blocks, and returns a `grpc_reply<Reply>`:
///
///     seawall::grpc_call(stub, &Quotes::Stub::Get, request)
template <class Stub, class Request, class Reply>
class grpc_call {
 public:
  using method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Reply*);

  grpc_call(std::type_identity_t<std::shared_ptr<Stub>> stub,
            grpc::Status (Stub::*rpc)(grpc::ClientContext*, const Request&, Reply*),
            std::type_identity_t<Request> request, grpc_options options = {})
      : target_(
            std::make_shared<const target>(std::move(stub), rpc, std::move(request), std::move(options))) {}

  grpc_reply<Reply> operator()(const context& ctx) const {
    detail::grpc_attempt<Reply> attempt;
    if (!attempt.prepare(ctx, target_->options)) return std::move(attempt.reply);
    const auto guard = ctx.on_cancel([&attempt] { attempt.rpc.TryCancel(); });
    grpc::Status status =
        (*target_->stub.*target_->method)(&attempt.rpc, target_->request, &attempt.reply.message);
    return attempt.finish(ctx, target_->options, std::move(status));
  }

 private:
  using target = detail::grpc_target<Stub, method, Request>;

  std::shared_ptr<const target> target_;
};

/// An operation in callback form, for `start_call<grpc_reply<Reply>>`:
///
///     seawall::grpc_async_call(stub, &Quotes::Stub::async::Get, request)
template <class Stub, class Async, class Request, class Reply>
  requires requires(Stub& stub) {
    { stub.async() } -> std::convertible_to<Async*>;
  }
class grpc_async_call {
 public:
  using method = void (Async::*)(grpc::ClientContext*, const Request*, Reply*,
                                 std::function<void(grpc::Status)>);

  grpc_async_call(std::shared_ptr<Stub> stub,
                  void (Async::*rpc)(grpc::ClientContext*, const Request*, Reply*,
                                     std::function<void(grpc::Status)>),
                  std::type_identity_t<Request> request, grpc_options options = {})
      : target_(
            std::make_shared<const target>(std::move(stub), rpc, std::move(request), std::move(options))) {
    detail::check_not_null("grpc.stub->async()", target_->stub->async() != nullptr);
  }

  void operator()(const context& ctx, completion<grpc_reply<Reply>> done) const {
    const std::shared_ptr<flight> attempt = new_flight();
    if (!attempt->prepare(ctx, target_->options)) return done(std::move(attempt->reply));
    done.on_cancel([attempt] { attempt->rpc.TryCancel(); });
    const auto finished = [attempt, &ctx, done](grpc::Status status) {
      const std::exception_ptr error = detail::exception_from(
          [&] { done(attempt->finish(ctx, attempt->shared->options, std::move(status))); });
      if (error) done.fail(error);
    };
    Async& async = *target_->stub->async();
    (async.*target_->method)(&attempt->rpc, &target_->request, &attempt->reply.message, finished);
  }

 private:
  using target = detail::grpc_target<Stub, method, Request>;

  struct flight : detail::grpc_attempt<Reply> {
    std::shared_ptr<const target> shared;
  };

  /// Whichever thread lets go of it last, it is destroyed on the timer thread.
  [[nodiscard]] std::shared_ptr<flight> new_flight() const {
    const auto made = std::make_shared<flight>();
    made->shared = target_;
    return {made.get(), [release = std::make_unique<detail::deferred_release>(made),
                         time = real_clock()](flight*) mutable {
              detail::ignoring_exceptions(
                  [&] { detail::clock_access::of(*time).timers().post(std::move(release), time->now()); });
            }};
  }

  std::shared_ptr<const target> target_;
};

/// Passes the deadline and cancellation of an RPC that is being served on to the calls made for it.
///
/// `ClientContext::FromServerContext` would reach only the attempts, not backoffs or queues, and an attempt
/// can start after the handler has returned and its context is gone.
///
/// Must not outlive the server's context: make it a local of a blocking handler, or a member of a reactor.
/// Calls may outlive it, and then keep only the deadline. For pipelines on the real clock.
class grpc_incoming final : detail::timer {
 public:
  explicit grpc_incoming(const grpc::ServerContextBase& served);

  grpc_incoming(const grpc_incoming&) = delete;
  grpc_incoming& operator=(const grpc_incoming&) = delete;

  ~grpc_incoming() {
    closing_.store(true);
    timers_.cancel(*this);
    timers_.cancel(*this);  // the poll that the first one waited for may have set another
  }

  [[nodiscard]] call_options options() const { return {.stop = stop_.get_token(), .deadline = deadline_}; }

 private:
  // A blocking handler is not told of cancellation, and can only ask.
  static constexpr duration poll_every = std::chrono::milliseconds(10);

  void poll();

  void fire() noexcept override {
    detail::ignoring_exceptions([this] { poll(); });
  }

  const grpc::ServerContextBase& served_;
  const std::shared_ptr<clock> clock_ = real_clock();
  detail::timer_queue& timers_ = detail::clock_access::of(*clock_).timers();
  time_point deadline_ = detail::never;
  std::stop_source stop_;
  detail::atomic<bool> closing_{false};
};

/// Waits 100 ms to `max_reconnect_wait` between connection attempts, where gRPC waits 1 to 120 s: meanwhile
/// every call fails, a breaker's probes too.
///
/// Pings a connection that has been silent for `ping_after`, and replaces it if that gets no answer. A server
/// with default settings bears only three pings while it answers no call, unless they are five minutes apart:
/// pass that much if its calls are slow.
[[nodiscard]] grpc::ChannelArguments grpc_channel_arguments(any_duration max_reconnect_wait,
                                                            any_duration ping_after);

/// The same, with a ping after 10 s.
[[nodiscard]] inline grpc::ChannelArguments grpc_channel_arguments(
    any_duration max_reconnect_wait = std::chrono::seconds(2)) {
  return grpc_channel_arguments(max_reconnect_wait, std::chrono::seconds(10));
}

}  // namespace seawall

#ifndef SEAWALL_SEPARATE_GRPC
#include "seawall/adapters/grpc.ipp"
#endif
