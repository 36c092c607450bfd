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

template <class Message>
struct grpc_reply {
  grpc::Status status{};

  /// Empty unless the status is OK.
  Message message{};

  /// What a pipeline makes of this reply, unless it has a classifier.
  seawall::verdict verdict = seawall::verdict::success();

  [[nodiscard]] bool ok() const noexcept { return verdict.is_success(); }
};

template <class Message>
struct result_traits<grpc_reply<Message>> {
  static verdict classify(const grpc_reply<Message>& reply) noexcept { return reply.verdict; }
};

/// The verdict on an RPC that has finished in `rpc`. It is never `not_sent`: no status proves that.
[[nodiscard]] inline verdict grpc_verdict(const grpc::Status& status, const grpc::ClientContext& rpc) {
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

  // gRFC A6: a 32-bit count of milliseconds. Negative or unreadable means "do not retry".
  const auto& trailers = rpc.GetServerTrailingMetadata();
  const auto pushback = trailers.find("grpc-retry-pushback-ms");
  if (pushback == trailers.end()) return verdict::transient();
  const auto wait = detail::parse_digits(std::string_view(pushback->second.data(), pushback->second.size()));
  if (!wait || *wait > std::uint64_t{std::numeric_limits<std::int32_t>::max()}) return verdict::permanent();
  return verdict::transient(std::chrono::milliseconds(*wait));
}

}  // namespace seawall
