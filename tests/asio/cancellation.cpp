// The token's slot cancels the call, and the call cancels what its attempt awaits.

#include <stop_token>
#include <variant>

#include "fixture.hpp"
#include "support/stop_source.hpp"
#include "support/threads.hpp"

namespace seawall::test {
namespace {

using asio_cancellation = on_asio;

TEST_F(asio_cancellation, the_slot_cancels_an_attempt_and_fires_its_stop_token) {
  std::stop_token token;
  caller& call =
      start(policies({.attempts = 3}), [&](context& ctx) { return token = ctx.stop_token(), hanging(ctx); });
  settle();
  call.cancel();
  run();
  ASSERT_EQ(call.code(), errc::cancelled);
  EXPECT_EQ(call.result->attempts(), 1);
  EXPECT_TRUE(token.stop_requested());
  EXPECT_EQ(limit.snapshot().in_use, 0);
}

TEST_F(asio_cancellation, the_slot_cancels_a_backoff_on_either_clock) {
  for (const bool real_time : {false, true}) {
    caller& call = start(policies({.attempts = 3, .backoff = 1h, .real_time = real_time}), throwing);
    settle();
    call.cancel();
    run();
    ASSERT_EQ(call.code(), errc::cancelled);
    EXPECT_EQ(call.result->attempts(), 1);
  }
  EXPECT_EQ(clock->pending_timers(), 0U);
}

TEST_F(asio_cancellation, the_slot_cancels_a_queue_wait) {
  const caller& holder = start(policies(), hanging);
  caller& queued = start(policies(), answering);
  settle();
  EXPECT_EQ(limit.snapshot().queued, 1);
  queued.cancel();
  settle();
  ASSERT_EQ(queued.code(), errc::cancelled);
  EXPECT_EQ(queued.result->attempts(), 0);
  EXPECT_EQ(limit.snapshot().queued, 0);
  EXPECT_FALSE(holder.result);
}

TEST_F(asio_cancellation, a_call_cancelled_before_its_executor_runs_makes_no_attempt) {
  caller& call = start(policies(), answering);
  call.cancel();
  run();
  ASSERT_EQ(call.code(), errc::cancelled);
  EXPECT_EQ(call.result->attempts(), 0);
}

TEST_F(asio_cancellation, partial_and_total_cancellation_are_ignored) {
  caller& call = start(policies({.attempts = 3}), third_time_lucky);
  settle();
  call.signal.emit(net::cancellation_type::partial | net::cancellation_type::total);
  advance(1s);
  advance(1s);
  ASSERT_TRUE(call.result);
  EXPECT_TRUE(call.result->ok());
}

TEST_F(asio_cancellation, the_loser_of_a_race_is_cancelled) {
  using net::experimental::awaitable_operators::operator||;
  const any_pipeline<int> slow = policies();
  const any_pipeline<int> quick = builder({}).with(bulkhead()).build();
  const async_work never = hanging;
  const async_work at_once = answering;
  await([&]() -> net::awaitable<void> {
    const auto winner = co_await (async_call(slow, never, net::use_awaitable) ||
                                  async_call(quick, at_once, net::use_awaitable));
    EXPECT_EQ(winner.index(), 1U);
    EXPECT_EQ(limit.snapshot().in_use, 0);
  });
}

TEST_F(asio_cancellation, the_attempt_after_a_timeout_is_not_cancelled) {
  const caller& call = start(policies({.attempts = 2, .backoff = 0s, .timeout = 1s}),
                             [](context& ctx) { return ctx.attempt() == 1 ? hanging(ctx) : answering(ctx); });
  advance(1s);
  ASSERT_TRUE(call.result);
  EXPECT_EQ(call.result->value(), 2);
}

TEST_F(asio_cancellation, a_deadline_reaches_a_nested_call) {
  const any_pipeline<int> inner = builder({}).with(bulkhead()).build();
  const async_work never = hanging;
  const caller& call = start(policies({.timeout = 1s}),
                             [&](context&) { return async_call(inner, never, net::use_awaitable); });
  advance(1s);
  EXPECT_EQ(call.code(), errc::timed_out);
}

TEST_F(asio_cancellation, an_attempt_that_ignores_it_holds_its_permit) {
  net::steady_timer gate(executor, net::steady_timer::time_point::max());
  const caller& deaf = start(policies({.timeout = 1s}), [&](context&) -> net::awaitable<int> {
    co_await net::this_coro::reset_cancellation_state(net::disable_cancellation());
    co_await gate.async_wait(net::use_awaitable);
    co_return 0;
  });
  const caller& queued = start(policies(), answering);
  advance(1h);
  EXPECT_FALSE(deaf.result);
  EXPECT_FALSE(queued.result);
  EXPECT_EQ(limit.snapshot().in_use, 1);

  gate.cancel();
  run();
  EXPECT_EQ(deaf.code(), errc::timed_out);
  EXPECT_TRUE(queued.result);
}

TEST_F(asio_cancellation, a_deadline_walks_away_from_a_pool) {
  progress started;
  progress release;
  const thread_pool pool({.threads = 1});
  const caller& call = start_blocking(pooled(pool, {.timeout = 1s}),
                                      [&](context&) { return started.step(), release.await(), 0; });
  settle();
  started.await();
  advance(1s);
  EXPECT_EQ(call.code(), errc::timed_out);
  EXPECT_EQ(pool.snapshot().in_use, 1);
  release.step();
}

/// A loopback connection whose peer never writes.
class asio_sockets : public on_asio {
 protected:
  using tcp = net::ip::tcp;

  asio_sockets() { socket.connect(listener.local_endpoint()); }

  static void expect_aborted_read(const caller& call, errc code) {
    ASSERT_EQ(call.code(), code);
    ASSERT_TRUE(call.result->exception());
    try {
      std::rethrow_exception(call.result->exception());
    } catch (const io_error& error) {
      EXPECT_EQ(error.code(), net::error::operation_aborted);
    }
  }

  tcp::acceptor listener{*io, {net::ip::address_v4::loopback(), 0}};
  tcp::socket socket{*io};
  const async_work read = [this](context&) -> net::awaitable<int> {
    char byte = 0;
    co_await socket.async_read_some(net::buffer(&byte, 1), net::use_awaitable);
    co_return byte;
  };
};

TEST_F(asio_sockets, a_deadline_cancels_a_pending_read) {
  const caller& call = start(policies({.timeout = 1s}), read);
  advance(1s - 1ns);
  EXPECT_FALSE(call.result);
  advance(1ns);
  expect_aborted_read(call, errc::timed_out);
}

TEST_F(asio_sockets, a_deadline_in_real_time_ends_a_read) {
  const caller& call = start(policies({.timeout = 10ms, .real_time = true}), read);
  run();
  EXPECT_EQ(call.code(), errc::timed_out);
}

TEST_F(asio_sockets, a_stop_from_another_thread_cancels_a_pending_read) {
  std::stop_source stop = new_stop_source();
  const caller& call = start(policies(), read, {.stop = stop.get_token()});
  settle();
  const std::jthread other = in_thread([&] { stop.request_stop(); });
  run();
  expect_aborted_read(call, errc::cancelled);
}

}  // namespace
}  // namespace seawall::test
