// Completion tokens, and the kinds of result.

#include <future>
#include <memory>
#include <stdexcept>

#include "fixture.hpp"

namespace seawall::test {
namespace {

class asio_tokens : public on_asio {
 protected:
  const any_pipeline<int> thrice = policies({.attempts = 3, .backoff = 0s});
  const async_work lucky = third_time_lucky;
  const async_work unlucky = throwing;
};

TEST_F(asio_tokens, a_callback_gets_the_outcome) {
  const caller& call = start(thrice, lucky);
  run();
  ASSERT_TRUE(call.result);
  EXPECT_EQ(call.result->value(), 3);
  EXPECT_EQ(call.result->attempts(), 3);
  EXPECT_TRUE(call.handler.expired());
  EXPECT_FALSE(callers.front().signal.slot().has_handler());
}

TEST_F(asio_tokens, async_call_returns_or_throws_when_awaited) {
  await([&]() -> net::awaitable<void> {
    const int value = co_await async_call(thrice, lucky, net::use_awaitable);
    EXPECT_EQ(value, 3);
    EXPECT_THROW(co_await async_call(thrice, unlucky, net::use_awaitable), std::domain_error);

    const call_options too_late{.deadline = clock->now()};
    std::optional<errc> code;
    try {
      co_await async_call(thrice, lucky, too_late, net::use_awaitable);
    } catch (const rejected_error& error) {
      code = error.code();
    }
    EXPECT_EQ(code, errc::timed_out);
  });
}

TEST_F(asio_tokens, a_future_gets_the_value_or_the_exception) {
  std::future<int> good = async_call(thrice, lucky, net::bind_executor(executor, net::use_future));
  std::future<int> bad = async_call(thrice, unlucky, net::bind_executor(executor, net::use_future));
  run();
  EXPECT_EQ(good.get(), 3);
  EXPECT_THROW(bad.get(), std::domain_error);
}

TEST_F(asio_tokens, a_detached_void_call_runs_to_its_end) {
  int attempts = 0;
  const auto work = [&](context& ctx) -> net::awaitable<void> {
    ++attempts;
    co_await third_time_lucky(ctx);
  };
  async_call(builder({.attempts = 5, .backoff = 0s}).with(limit).build(), work,
             net::bind_executor(*io, net::detached));
  run();
  EXPECT_EQ(attempts, 3);
  EXPECT_EQ(limit.snapshot().in_use, 0);
}

struct sealed {
  explicit sealed(int number) : held(std::make_unique<int>(number)) {}

  std::unique_ptr<int> held;
};

TEST_F(asio_tokens, a_result_may_be_move_only_and_have_no_default) {
  await([&]() -> net::awaitable<void> {
    auto work = [own = sealed(7)]() -> net::awaitable<sealed> { co_return sealed(*own.held); };
    auto call = async_try_call(builder({}).with(limit).build(), std::ref(work), net::use_awaitable);
    const outcome<sealed> result = co_await std::move(call);
    EXPECT_EQ(*result.value().held, 7);
  });
}

TEST_F(asio_tokens, an_erased_pipeline_refuses_the_wrong_kind_of_operation) {
  const caller& call = start_blocking(thrice, [](context&) { return 1; });
  run();
  ASSERT_TRUE(call.result);
  EXPECT_THROW((void)call.result->value(), std::invalid_argument);
  EXPECT_EQ(call.result->attempts(), 0);
}

TEST_F(asio_tokens, what_a_handler_throws_comes_out_of_run) {
  start(thrice, answering).when_done = [] { throw std::range_error("handler"); };
  const caller& queued = start(thrice, answering);
  EXPECT_THROW(run(), std::range_error);
  run();
  EXPECT_TRUE(queued.result);
}

TEST_F(asio_tokens, an_attempt_whose_handler_is_lost_ends_as_dropped) {
  const caller& call = start(thrice, [](context&) -> net::awaitable<int> {
    const auto lose = [](auto /*handler*/) {};
    co_await net::async_initiate<decltype(net::use_awaitable), void()>(lose, net::use_awaitable);
    co_return 0;
  });
  run();
  ASSERT_EQ(call.code(), errc::dropped);
  EXPECT_EQ(call.result->attempts(), 3);
}

#ifdef SEAWALL_BOOST_ASIO
TEST_F(asio_tokens, a_deferred_call_starts_when_it_is_given_a_token) {
  int attempts = 0;
  const async_work counted = [&](context& ctx) { return ++attempts, throwing(ctx); };
  auto call = async_call(thrice, counted, net::deferred);
  run();
  EXPECT_EQ(attempts, 0);

  await([&]() -> net::awaitable<void> {
    const auto result = co_await std::move(call)(net::as_tuple(net::use_awaitable));
    EXPECT_THROW(std::rethrow_exception(std::get<0>(result)), std::domain_error);
  });
  EXPECT_EQ(attempts, 3);
}
#endif

}  // namespace
}  // namespace seawall::test
