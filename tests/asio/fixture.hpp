// An io_context that the test drives, and a manual clock. Nearly every call has the same pipeline, operation
// and handler types, because each new combination is slow to compile.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "seawall/adapters/asio.hpp"
#include "seawall/testing.hpp"
#include "support/printing.hpp"

#ifdef SEAWALL_BOOST_ASIO
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_future.hpp>
#else
#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/detached.hpp>
#include <asio/experimental/awaitable_operators.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/redirect_error.hpp>
#include <asio/strand.hpp>
#include <asio/use_future.hpp>
#endif

namespace seawall::test {

#ifdef SEAWALL_BOOST_ASIO
namespace net = boost::asio;
using io_error = boost::system::system_error;
#else
namespace net = ::asio;
using io_error = std::system_error;
#endif

using async_work = std::function<net::awaitable<int>(context&)>;
using blocking_work = std::function<int(context&)>;

/// One call, as its caller sees it.
struct caller {
  net::cancellation_signal signal;
  std::optional<outcome<int>> result;
  std::function<void()> when_done;
  std::weak_ptr<void> handler;  ///< expires when the call has let go of its handler

  void cancel() { signal.emit(net::cancellation_type::terminal); }

  [[nodiscard]] std::optional<errc> code() const {
    if (!result || !result->rejection()) return std::nullopt;
    return result->rejection()->code;
  }
};

/// Ends only when it is cancelled, by throwing `io_error`.
inline net::awaitable<int> hanging(context& /*ctx*/) {
  net::steady_timer never(co_await net::this_coro::executor, net::steady_timer::time_point::max());
  co_await never.async_wait(net::use_awaitable);
  co_return 0;
}

inline net::awaitable<int> throwing(context& /*ctx*/) {
  throw std::domain_error("down");
  co_return 0;
}

/// Gives the attempt's number.
inline net::awaitable<int> answering(context& ctx) {
  co_return ctx.attempt();
}

inline net::awaitable<int> third_time_lucky(context& ctx) {
  return ctx.attempt() < 3 ? throwing(ctx) : answering(ctx);
}

/// By default each policy stays out of the way.
struct settings {
  int attempts = 1;
  duration backoff = 1s;
  duration timeout = duration::max();
  bool real_time = false;
  std::function<void(const event&)> listener = [](const event&) {};
};

class on_asio : public ::testing::Test {
 protected:
  // Calls that are still in flight use the other members.
  ~on_asio() override { destroy_loop(); }

  [[nodiscard]] auto builder(const settings& chosen) const {
    const auto named = pipeline_builder("asio").on_event(chosen.listener);
    return (chosen.real_time ? named : named.clock(clock))
        .retry({.max_attempts = chosen.attempts, .backoff = constant(chosen.backoff)})
        .timeout(chosen.timeout);
  }

  [[nodiscard]] any_pipeline<int> policies(const settings& chosen = {}) const {
    return builder(chosen).with(limit).build();
  }

  [[nodiscard]] any_pipeline<int> pooled(const thread_pool& pool, const settings& chosen = {}) const {
    return builder(chosen).with(pool).build();
  }

  caller& start(const any_pipeline<int>& through, const async_work& work, const call_options& options = {}) {
    return launch(through, work, options);
  }

  caller& start_blocking(const any_pipeline<int>& through, const blocking_work& work) {
    return launch(through, work, {});
  }

  /// Runs all that is ready, and waits for nothing.
  void settle() {
    io->restart();
    io->poll();
  }

  void advance(duration length) {
    settle();
    clock->advance(length);
    settle();
  }

  /// Runs until no work is left. The limit is only so that a failure does not hang.
  void run() {
    io->restart();
    io->run_for(1min);
    EXPECT_TRUE(io->stopped()) << "the io_context still has work";
  }

  /// Runs a coroutine to its end, and rethrows what it throws.
  void await(const std::function<net::awaitable<void>()>& body) {
    bool ended = false;
    net::co_spawn(executor, body(), [&](const std::exception_ptr& error) {
      ended = true;
      if (error) std::rethrow_exception(error);
    });
    run();
    EXPECT_TRUE(ended);
  }

  void destroy_loop() {
    executor = nullptr;
    io.reset();
  }

  const std::shared_ptr<manual_clock> clock = std::make_shared<manual_clock>();
  const bulkhead limit{{.max_concurrent = 1, .max_queued = 20'000}};
  std::unique_ptr<net::io_context> io = std::make_unique<net::io_context>();
  net::any_io_executor executor = io->get_executor();
  std::deque<caller> callers;

 private:
  struct tell {
    caller* to;
    std::shared_ptr<void> alive;

    void operator()(outcome<int> result) const {
      EXPECT_FALSE(to->result) << "completed twice";
      to->result.emplace(std::move(result));
      if (to->when_done) to->when_done();
    }
  };

  template <class Work>
  caller& launch(const any_pipeline<int>& through, const Work& work, const call_options& options) {
    caller& made = callers.emplace_back();
    tell handler{&made, std::make_shared<int>()};
    made.handler = handler.alive;
    async_try_call(
        through, work, options,
        net::bind_cancellation_slot(made.signal.slot(), net::bind_executor(executor, std::move(handler))));
    return made;
  }
};

}  // namespace seawall::test
