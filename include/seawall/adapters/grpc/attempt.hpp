// One unary RPC, for blocking and callback stubs alike, and what its end means to a pipeline.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/support/status.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "seawall/core/classify.hpp"
#include "seawall/core/context.hpp"
#include "seawall/core/timer_queue.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/header_text.hpp"

namespace seawall {
namespace detail {
duration pushback_of(const grpc::ClientContext& rpc);
verdict judge_rpc(const grpc::Status& status, duration pushback, bool ended_here) noexcept;
}  // namespace detail

template <class Message>
struct grpc_reply {
  grpc::Status status{};

  /// Empty unless the status is OK.
  Message message{};

  /// The wait that the server has asked for. Negative if it has asked for no retry.
  duration pushback{};

  /// The status is not the server's: this side refused to send the request, or cancelled it.
  bool ended_here = false;

  /// What a pipeline makes of this reply, unless it has a classifier.
  [[nodiscard]] seawall::verdict verdict() const noexcept {
    return detail::judge_rpc(status, pushback, ended_here);
  }

  [[nodiscard]] bool ok() const noexcept { return status.ok(); }
};

template <class Message>
struct result_traits<grpc_reply<Message>> {
  static verdict classify(const grpc_reply<Message>& reply) noexcept { return reply.verdict(); }
};

/// The verdict on an RPC that has finished in `rpc`. It is never `not_sent`: no status proves that.
[[nodiscard]] inline verdict grpc_verdict(const grpc::Status& status, const grpc::ClientContext& rpc) {
  return detail::judge_rpc(status, detail::pushback_of(rpc), false);
}

struct grpc_options {
  /// Gets each attempt's new context before its RPC: for metadata, credentials or `set_wait_for_ready`. A
  /// deadline set here can only shorten the attempt's.
  std::function<void(grpc::ClientContext&)> configure{};

  /// Gets the context after the RPC, to read the server's metadata.
  std::function<void(const grpc::ClientContext&, const grpc::Status&)> inspect{};
};

namespace detail {

/// What a call's attempts share, and only read.
template <class Stub, class Method, class Request>
struct grpc_target {
  grpc_target(std::shared_ptr<Stub> to, Method rpc, Request message, grpc_options given)
      : stub(std::move(to)), method(rpc), request(std::move(message)), options(std::move(given)) {
    check_not_null("grpc.stub", stub != nullptr);
    check_not_null("grpc.method", method != nullptr);
  }

  const std::shared_ptr<Stub> stub;
  const Method method;
  const Request request;
  const grpc_options options;
};

/// Using a `ClientContext` twice aborts the process, and hedged attempts overlap, so each has its own.
template <class Reply>
struct grpc_attempt {
  /// If this is false, the RPC must not be made, and `reply` says why.
  [[nodiscard]] bool prepare(const context& ctx, const grpc_options& options) {
    // gRPC would abort on a value that is not printable.
    if (const char* problem = idempotency_key_problem(ctx.idempotency_key())) {
      reply.status = grpc::Status(grpc::INVALID_ARGUMENT, problem);
      reply.ended_here = true;
      return false;
    }
    if (options.configure) options.configure(rpc);
    if (!ctx.idempotency_key().empty())
      rpc.AddMetadata("idempotency-key", std::string(ctx.idempotency_key()));
    if (ctx.deadline() != never) {
      using wall_clock = std::chrono::system_clock;
      const auto left = std::chrono::ceil<wall_clock::duration>(ctx.remaining());
      rpc.set_deadline(smaller(rpc.deadline(), wall_clock::now() + left));
    }
    return true;
  }

  grpc_reply<Reply> finish(const context& ctx, const grpc_options& options, grpc::Status status) {
    // At the deadline, our cancellation races with gRPC's own timer.
    if (status.error_code() == grpc::CANCELLED && ctx.remaining() == duration::zero()) {
      status = grpc::Status(grpc::DEADLINE_EXCEEDED, "seawall: the deadline passed");
    }
    reply.ended_here = status.error_code() == grpc::CANCELLED && scope_of(ctx).cancelled();
    if (!status.ok()) reply.message = Reply();
    reply.pushback = pushback_of(rpc);
    reply.status = std::move(status);
    if (options.inspect) options.inspect(rpc, reply.status);
    return std::move(reply);
  }

  grpc::ClientContext rpc;
  grpc_reply<Reply> reply;
};

/// Lets go of something on a timer thread. The last channel to be destroyed joins gRPC's callback threads,
/// which one of those cannot do, and a hedged attempt may well be the last to hold its channel.
struct deferred_release final : errand {
  explicit deferred_release(std::shared_ptr<const void> what) noexcept : held(std::move(what)) {}

  void fire() noexcept override { held.reset(); }

  std::shared_ptr<const void> held;
};

}  // namespace detail
}  // namespace seawall
