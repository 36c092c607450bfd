// Destroying an io_context that has calls in flight. The sanitizers check that nothing dangles or leaks.

#include <memory>
#include <stop_token>
#include <string>
#include <tuple>
#include <vector>

#include "fixture.hpp"
#include "support/stop_source.hpp"
#include "support/threads.hpp"

namespace seawall::test {
namespace {

/// On the real clock or not, and on a strand or not.
class asio_shutdown : public on_asio, public ::testing::WithParamInterface<std::tuple<bool, bool>> {
 protected:
  asio_shutdown() { new_loop(); }

  void new_loop() {
    destroy_loop();
    io = std::make_unique<net::io_context>();
    executor = io->get_executor();
    if (std::get<1>(GetParam())) executor = net::make_strand(*io);
  }

  void expect_all_let_go() const {
    for (const caller& call : callers) {
      EXPECT_FALSE(call.result);
      EXPECT_TRUE(call.handler.expired());
    }
    EXPECT_EQ(limit.snapshot().in_use, 0);
    EXPECT_EQ(limit.snapshot().queued, 0);
    EXPECT_EQ(clock->pending_timers(), 0U);
  }

  const settings patient{.attempts = 3, .backoff = 1h, .timeout = 1h, .real_time = std::get<0>(GetParam())};
};

TEST_P(asio_shutdown, frees_calls_in_a_backoff_an_attempt_and_a_queue) {
  start(policies(patient), throwing);
  settle();
  start(policies(patient), hanging);
  start(policies(patient), answering);
  start(policies(patient), answering);
  settle();
  EXPECT_EQ(limit.snapshot().queued, 2);
  destroy_loop();
  expect_all_let_go();
  callers.front().cancel();  // its slot outlives the call
}

TEST_P(asio_shutdown, frees_calls_at_every_step) {
  for (int steps = 0; steps < 8; ++steps) {
    new_loop();
    caller& refused = start(policies(patient), answering, {.deadline = time_point()});
    start(policies(patient), throwing);
    start(policies(patient), hanging);
    for (int step = 0; step < steps; ++step) io->poll_one();
    refused.result.reset();
    destroy_loop();
    expect_all_let_go();
  }
}

TEST_P(asio_shutdown, frees_a_call_that_waits_for_a_pool) {
  progress started;
  progress release;
  std::stop_token token;
  const thread_pool pool({.threads = 1, .max_queued = 1});
  const blocking_work stuck = [&](context& ctx) {
    token = ctx.stop_token();
    started.step();
    release.await();
    return 0;
  };
  start_blocking(pooled(pool, patient), stuck);
  start_blocking(pooled(pool, patient), stuck);
  settle();
  started.await();
  destroy_loop();
  EXPECT_TRUE(token.stop_requested());
  release.step();
  pool.shutdown();
  EXPECT_EQ(started.count(), 1);
  expect_all_let_go();
}

TEST_P(asio_shutdown, destroys_an_attempt_before_the_coroutine_that_awaits_it) {
  std::vector<std::string> destroyed;
  const auto local = [&](const char* name) {
    return std::shared_ptr<void>(nullptr, [&destroyed, name](void*) { destroyed.emplace_back(name); });
  };
  const async_work work = [&](context& ctx) -> net::awaitable<int> {
    const auto held = local("attempt");
    co_return co_await hanging(ctx);
  };
  const any_pipeline<int> through = policies(patient);
  const auto outer = [&]() -> net::awaitable<void> {
    const auto held = local("caller");
    co_await async_call(through, work, net::use_awaitable);
  };
  net::co_spawn(executor, outer(), net::detached);
  settle();
  destroy_loop();
  EXPECT_EQ(destroyed, (std::vector<std::string>{"attempt", "caller"}));
  expect_all_let_go();
}

TEST_P(asio_shutdown, waits_for_a_thread_that_is_granting_a_permit_or_cancelling) {
  const any_pipeline<int> through = policies(patient);
  const any_pipeline<int> roomy = builder(patient).with(bulkhead()).build();
  for (int round = 0; round < 100; ++round) {
    new_loop();
    progress inside;
    progress release;
    std::stop_source stop = new_stop_source();
    const blocking_work hold = [&](context&) { return inside.step(), release.await(), 0; };
    std::jthread other = in_thread([&] {
      (void)through.try_call(hold);
      stop.request_stop();
    });
    inside.await();
    start(through, answering, {.stop = stop.get_token()});
    start(roomy, hanging, {.stop = stop.get_token()});
    settle();
    release.step();
    if (round % 2 == 0) std::this_thread::yield();
    destroy_loop();
    EXPECT_TRUE(callers.front().handler.expired() && callers.back().handler.expired());
    other.join();
    expect_all_let_go();
    callers.clear();
  }
}

// Until a call is let go, another thread may post for it, which would race with the strand's clean-up.
TEST_P(asio_shutdown, lets_calls_go_before_a_strand_is_emptied_though_the_strand_is_younger) {
  start(policies(patient), answering);
  settle();
  executor = net::make_strand(*io);
  const caller& in_backoff = start(policies(patient), throwing);
  settle();
  bool was_let_go = false;
  const auto look = [&](void*) { was_let_go = in_backoff.handler.expired(); };
  net::post(executor, [queued = std::shared_ptr<void>(nullptr, look)] {});
  destroy_loop();
  EXPECT_TRUE(was_let_go);
}

INSTANTIATE_TEST_SUITE_P(clocks_and_strands, asio_shutdown,
                         ::testing::Combine(::testing::Bool(), ::testing::Bool()));

}  // namespace
}  // namespace seawall::test
