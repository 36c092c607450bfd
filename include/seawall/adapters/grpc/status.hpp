// What the end of an RPC means to a pipeline.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/support/status.h>

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "seawall/core/classify.hpp"
#include "seawall/core/client_verdicts.hpp"
#include "seawall/core/verdict.hpp"
#include "seawall/detail/exceptions.hpp"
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

/// gRPC gives a message over either side's size limit the status of an overloaded server, so only the text
/// tells them apart. The last wording is that of gRPC for Java, and the others those for C++ and Go.
inline bool is_over_size_limit(const grpc::Status& status) noexcept {
  std::string text;
  ignoring_exceptions([&] { text = status.error_message(); });
  for (const char* wording :
       {"message larger than max", "decompression larger than max", "message exceeds maximum size"}) {
    if (text.find(wording) != std::string::npos) return true;
  }
  return false;
}

inline verdict judge_rpc(const grpc::Status& status, duration pushback, bool ended_here = false) noexcept {
  switch (status.error_code()) {
    case grpc::OK: return verdict::success();
    case grpc::INVALID_ARGUMENT: return ended_here ? bad_request() : verdict::ignored();
    case grpc::NOT_FOUND:
    case grpc::ALREADY_EXISTS:
    case grpc::PERMISSION_DENIED:
    case grpc::UNAUTHENTICATED:
    case grpc::FAILED_PRECONDITION:
    case grpc::OUT_OF_RANGE: return verdict::ignored();
    // A clash with another request, perhaps this call's own hedge. It says nothing of the resource.
    case grpc::ABORTED: return amended(verdict::ignored(), fact::not_final);
    case grpc::CANCELLED:
      if (ended_here) return stopped_here(verdict::transient());
      break;
    case grpc::RESOURCE_EXHAUSTED:
      if (is_over_size_limit(status)) return unusable_exchange();
      break;
    case grpc::UNAVAILABLE:
    case grpc::DEADLINE_EXCEEDED: break;
    default: return verdict::permanent();
  }
  return pushback < duration::zero() ? send_no_more() : verdict::transient(pushback);
}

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
  return detail::judge_rpc(status, detail::pushback_of(rpc));
}

}  // namespace seawall
