// What a gRPC status means to a pipeline, and the rest of the adapter that no message type affects.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "seawall/adapters/grpc.hpp"
#include "seawall/core/client_verdicts.hpp"

namespace seawall {
namespace detail {

/// gRFC A6: a 32-bit count of milliseconds. Negative or unreadable means "do not retry".
SEAWALL_SOURCE duration pushback_of(const grpc::ClientContext& rpc) {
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

SEAWALL_SOURCE verdict judge_rpc(const grpc::Status& status, duration pushback, bool ended_here) noexcept {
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

SEAWALL_SOURCE grpc_incoming::grpc_incoming(const grpc::ServerContextBase& served) : served_(served) {
  if (served.deadline() != std::chrono::system_clock::time_point::max()) {
    const duration left = detail::saturate(served.deadline() - std::chrono::system_clock::now());
    deadline_ = detail::after(clock_->now(), detail::larger(left, duration::zero()));
  }
  poll();
}

SEAWALL_SOURCE void grpc_incoming::poll() {
  // gRPC cancels an RPC at its deadline too. Calls keep that themselves, and end as timed out.
  if (closing_.load() || clock_->now() >= deadline_) return;
  if (!served_.IsCancelled()) return timers_.set(*this, clock_->now() + poll_every);
  std::stop_source(stop_).request_stop();  // on a copy: a callback may end the RPC, and destroy this
}

SEAWALL_COLD_SOURCE grpc::ChannelArguments grpc_channel_arguments(any_duration max_reconnect_wait,
                                                                  any_duration ping_after) {
  using std::chrono::milliseconds;
  using std::chrono::seconds;
  constexpr milliseconds shortest_wait(100);  // gRPC's floor
  detail::check_between<duration>("grpc.max_reconnect_wait", max_reconnect_wait, shortest_wait,
                                  std::chrono::hours(1));
  detail::check_between<duration>("grpc.ping_after", ping_after, seconds(1), std::chrono::hours(24));
  grpc::ChannelArguments arguments;
  const auto set = [&](const char* name, duration length) {
    arguments.SetInt(name, static_cast<int>(std::chrono::ceil<milliseconds>(length).count()));
  };
  set(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, shortest_wait);
  set(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, max_reconnect_wait);
  set(GRPC_ARG_KEEPALIVE_TIME_MS, ping_after);
  const auto answer_within = detail::smaller<duration>(ping_after, seconds(10));
  set(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, answer_within);  // on Linux, also for TCP's acknowledgements
  set("grpc.http2.ping_timeout_ms", answer_within);   // newer gRPC goes by this, which has no public macro
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 1);
  if (ping_after < duration(std::chrono::minutes(5))) {
    // Otherwise a ping goes only if a call is waiting at that moment, and an open breaker lets few through.
    arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    // Newer versions of gRPC go on pinging once a minute, so an unused connection is closed before that.
    set(GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, seconds(30));
  }
  return arguments;
}

}  // namespace seawall
