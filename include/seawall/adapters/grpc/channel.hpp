// The settings of a channel that is called through a pipeline.
#pragma once

#include <grpcpp/support/channel_arguments.h>

#include <chrono>

#include "seawall/core/time.hpp"
#include "seawall/detail/check.hpp"

namespace seawall {

/// Waits 100 ms to `max_reconnect_wait` between connection attempts, where gRPC waits 1 to 120 s: meanwhile
/// every call fails, a breaker's probes too.
///
/// Pings a connection that has been silent for `ping_after`, and replaces it if that gets no answer. A server
/// with default settings bears only three pings while it answers no call, unless they are five minutes apart:
/// pass that much if its calls are slow.
[[nodiscard]] inline grpc::ChannelArguments grpc_channel_arguments(any_duration max_reconnect_wait,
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
  set("grpc.http2.ping_timeout_ms",
      answer_within);  // newer versions of gRPC go by this, which has no public macro
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 1);
  if (ping_after < duration(std::chrono::minutes(5))) {
    // Otherwise a ping goes only if a call is waiting at that moment, and an open breaker lets few through.
    arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    // Newer versions of gRPC go on pinging once a minute, so an unused connection is closed before that.
    set(GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, seconds(30));
  }
  return arguments;
}

/// The same, with a ping after 10 s.
[[nodiscard]] inline grpc::ChannelArguments grpc_channel_arguments(
    any_duration max_reconnect_wait = std::chrono::seconds(2)) {
  return grpc_channel_arguments(max_reconnect_wait, std::chrono::seconds(10));
}

}  // namespace seawall
