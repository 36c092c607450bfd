// Unary gRPC calls as operations, for blocking and callback stubs. CMake target: seawall::grpc.
//
//     const std::shared_ptr stub = Quotes::NewStub(channel);
//     auto result = quotes.try_call(seawall::grpc_call(stub, &Quotes::Stub::Get, request));
//
// Each attempt has its own `ClientContext` and reply, with the attempt's deadline and cancellation and the
// call's idempotency key. An operation owns its stub and request, and can be copied and invoked concurrently,
// so the pipeline may have a hedge or a thread pool. The options' functions are then called concurrently too.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/support/status.h>

#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "seawall/adapters/grpc/attempt.hpp"
#include "seawall/adapters/grpc/channel.hpp"
#include "seawall/adapters/grpc/incoming.hpp"
#include "seawall/adapters/grpc/status.hpp"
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
      : target_(std::make_shared<const target>(std::move(stub), std::move(request), std::move(options))),
        method_(rpc) {
    detail::check_not_null("grpc.method", rpc != nullptr);
  }

  grpc_reply<Reply> operator()(const context& ctx) const {
    detail::grpc_attempt<Reply> attempt;
    if (!attempt.prepare(ctx, target_->options)) return std::move(attempt.reply);
    const auto guard = ctx.on_cancel([&attempt] { attempt.rpc.TryCancel(); });
    grpc::Status status = (*target_->stub.*method_)(&attempt.rpc, target_->request, &attempt.reply.message);
    return attempt.finish(ctx, target_->options, std::move(status));
  }

 private:
  using target = detail::grpc_target<Stub, Request>;

  std::shared_ptr<const target> target_;
  method method_;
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
      : target_(std::make_shared<const target>(std::move(stub), std::move(request), std::move(options))),
        method_(rpc) {
    detail::check_not_null("grpc.method", rpc != nullptr);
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
    (async.*method_)(&attempt->rpc, &target_->request, &attempt->reply.message, finished);
  }

 private:
  using target = detail::grpc_target<Stub, Request>;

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
  method method_;
};

}  // namespace seawall
