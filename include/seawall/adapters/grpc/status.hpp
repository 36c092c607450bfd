// What the end of an RPC means to a pipeline.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/support/status.h>

#include <chrono>
#include <cstdint>
#include <limits>
#include <string_view>

#include "seawall/core/classify.hpp"
#include "seawall/core/verdict.hpp"
#include "seawall/detail/header_text.hpp"

namespace seawall {
namespace detail {

/// gRFC A6: a 32-bit count of milliseconds. Negative or unreadable means "do not retry".
inline duration pushback_of(const grpc::ClientContext& rpc) {
  const auto& trailers = rpc.GetServerTrailingMetadata();
  const auto pushback = trailers.find("grpc-retry-pushback-ms");
  if (pushback == trailers.end()) return duration::zero();
  const auto wait = parse_digits(std::string_view(pushback->second.data(), pushback->second.size()));
  if (!wait || *wait > std::uint64_t{std::numeric_limits<std::int32_t>::max()}) return duration(-1);
  return std::chrono::milliseconds(*wait);
}

inline verdict judge_rpc(const grpc::Status& status, duration pushback) noexcept {
  switch (status.error_code()) {
    case grpc::OK: return verdict::success();
    case grpc::INVALID_ARGUMENT:
    case grpc::NOT_FOUND:
    case grpc::ALREADY_EXISTS:
    case grpc::PERMISSION_DENIED:
    case grpc::UNAUTHENTICATED:
    case grpc::FAILED_PRECONDITION:
    case grpc::ABORTED:
    case grpc::OUT_OF_RANGE: return verdict::ignored();
    case grpc::UNAVAILABLE:
    case grpc::RESOURCE_EXHAUSTED:
    case grpc::DEADLINE_EXCEEDED:
    case grpc::CANCELLED: break;
    default: return verdict::permanent();
  }
  return pushback < duration::zero() ? verdict::permanent() : verdict::transient(pushback);
}

}  // namespace detail

template <class Message>
struct grpc_reply {
  grpc::Status status{};

  /// Empty unless the status is OK.
  Message message{};

  /// The wait that the server has asked for. Negative if it has asked for no retry.
  duration pushback{};

  /// What a pipeline makes of this reply, unless it has a classifier.
  [[nodiscard]] seawall::verdict verdict() const noexcept { return detail::judge_rpc(status, pushback); }

  [[nodiscard]] bool ok() const noexcept { return status.ok(); }
};

template <class Message>
struct result_traits<grpc_reply<Message>> {
  static verdict classify(const grpc_reply<Message>& reply) noexcept { return reply.verdict(); }
};

/// The verdict on an RPC that has finished in `rpc`. It is never `not_sent`: no status proves that.
[[nodiscard]] inline verdict grpc_verdict(const grpc::Status& status, const grpc::ClientContext& rpc) {
  return detail::judge_rpc(status, detail::pushback_of(rpc));
}

}  // namespace seawall
