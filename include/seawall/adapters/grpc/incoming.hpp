// Passes the deadline and cancellation of an RPC that is being served on to the calls made for it.
//
// `ClientContext::FromServerContext` would reach only the attempts, not backoffs or queues, and an attempt
// can start after the handler has returned and its context is gone.
#pragma once

#include <grpcpp/server_context.h>

#include <chrono>
#include <memory>
#include <stop_token>

#include "seawall/core/call_options.hpp"
#include "seawall/core/real_clock.hpp"
#include "seawall/core/timer_queue.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/exceptions.hpp"

namespace seawall {

/// Must not outlive the server's context: make it a local of a blocking handler, or a member of a reactor.
/// Calls may outlive it, and then keep only the deadline. For pipelines on the real clock.
class grpc_incoming final : detail::timer {
 public:
  explicit grpc_incoming(const grpc::ServerContextBase& served)
      : served_(served), deadline_(on_our_clock(served.deadline())) {
    poll();
  }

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

  [[nodiscard]] time_point on_our_clock(std::chrono::system_clock::time_point deadline) const noexcept {
    if (deadline == std::chrono::system_clock::time_point::max()) return detail::never;
    const duration left = detail::saturate(deadline - std::chrono::system_clock::now());
    return detail::after(clock_->now(), detail::larger(left, duration::zero()));
  }

  void poll() {
    // gRPC cancels an RPC at its deadline too. Calls keep that themselves, and end as timed out.
    if (closing_.load() || clock_->now() >= deadline_) return;
    if (!served_.IsCancelled()) return timers_.set(*this, clock_->now() + poll_every);
    std::stop_source(stop_).request_stop();  // on a copy: a callback may end the RPC, and destroy this
  }

  void fire() noexcept override {
    detail::ignoring_exceptions([this] { poll(); });
  }

  const grpc::ServerContextBase& served_;
  const std::shared_ptr<clock> clock_ = real_clock();
  detail::timer_queue& timers_ = detail::clock_access::of(*clock_).timers();
  const time_point deadline_;
  std::stop_source stop_;
  detail::atomic<bool> closing_{false};
};

}  // namespace seawall
