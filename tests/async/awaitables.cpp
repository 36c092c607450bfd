// Awaiting a call: the awaitables that an operation may return, and what the caller gets.

#include <stdexcept>
#include <vector>

#include "async/fixture.hpp"

namespace seawall::test {
namespace {

using awaiting_a_call = async_fixture;

/// Gives an rvalue reference into itself, which is gone once it has been awaited.
struct lends_its_value : std::suspend_never {
  explicit lends_its_value(int given) : value(std::make_unique<int>(given)) {}
  std::unique_ptr<int>&& await_resume() { return std::move(value); }

  std::unique_ptr<int> value;
};

struct with_member_operator {
  lends_its_value operator co_await() && { return lends_its_value(2); }
};

struct with_free_operator {};

lends_its_value operator co_await(with_free_operator /*awaited*/) {
  return lends_its_value(3);
}

template <class Reference>
struct refers_to : std::suspend_never {
  explicit refers_to(Reference given) : target(given) {}
  Reference await_resume() const { return target; }

  Reference target;
};

template <class R>
task<> await_into(call_awaitable<R, outcome<R>> call, std::optional<outcome<R>>& result) {
  result.emplace(co_await call);
}

template <class R>
outcome<R> await_now(call_awaitable<R, outcome<R>> call) {
  std::optional<outcome<R>> result;
  await_into(std::move(call), result).run();
  return std::move(*result);
}

TEST_F(awaiting_a_call, takes_an_awaiter_or_either_operator_and_keeps_a_move_only_result) {
  const auto policies = builder().build();
  EXPECT_EQ(*await_now(co_try_call(policies, [] { return lends_its_value(1); })).value(), 1);
  EXPECT_EQ(*await_now(co_try_call(policies, [] { return with_member_operator(); })).value(), 2);
  EXPECT_EQ(*await_now(co_try_call(policies, [] { return with_free_operator(); })).value(), 3);
}

TEST_F(awaiting_a_call, gives_void) {
  const outcome<void> result = await_now(co_try_call(builder().build(), [] { return std::suspend_never(); }));
  EXPECT_TRUE(result.has_value());
}

TEST_F(awaiting_a_call, keeps_a_mutable_reference_and_copies_a_const_one) {
  int target = 1;
  const auto policies = builder().build();
  EXPECT_EQ(&await_now(co_try_call(policies, [&] { return refers_to<int&>(target); })).value(), &target);
  const auto reads = [&] { return refers_to<const int&>(target); };
  static_assert(std::is_same_v<seawall::awaited_result<pipeline<>, decltype(reads)>, int>);
}

TEST_F(awaiting_a_call, keeps_a_const_reference_that_any_pipeline_asks_for) {
  const int target = 1;
  const any_pipeline<const int&> policies = builder().build();
  EXPECT_EQ(&await_now(co_try_call(policies, [&] { return refers_to<const int&>(target); })).value(),
            &target);
}

TEST_F(awaiting_a_call, resumes_the_caller_when_the_attempt_ends) {
  awaiting call(any_pipeline<reply>(standard()), suspended);
  EXPECT_EQ(call->state(), "in flight");
  remote.let_one_through();
  EXPECT_EQ(call->state(), "ok");
}

TEST_F(awaiting_a_call, interleaved_calls_keep_their_own_count_and_backoff) {
  const auto policies = builder().retry({.max_attempts = 4, .backoff = exponential(2s, 1h)}).build();
  std::vector<std::string> log;
  const auto failing_as = [&](const std::string& name) {
    return [&, name](context& ctx) {
      log.push_back(name + std::to_string(ctx.attempt()) + " at " + std::to_string(now() / 1s));
      return ready(bad);
    };
  };
  awaiting first(policies, failing_as("a"));
  clock->advance(3s);
  awaiting second(policies, failing_as("b"));
  clock->advance(1min);
  EXPECT_EQ(log, (std::vector<std::string>{"a1 at 0", "a2 at 2", "b1 at 3", "b2 at 5", "a3 at 6", "b3 at 9",
                                           "a4 at 14", "b4 at 17"}));
  EXPECT_EQ(first->state(), "failed");
  EXPECT_EQ(second->state(), "failed");
}

TEST_F(awaiting_a_call, an_attempt_that_ignores_its_deadline_holds_its_permit_until_it_ends) {
  std::stop_token token;
  const auto deaf = [&](context& ctx) { return token = ctx.stop_token(), suspended(ctx); };
  awaiting call(builder().with(permits).timeout(10s).build(), deaf);
  clock->advance(10s - 1ns);
  EXPECT_FALSE(token.stop_requested());
  clock->advance(1h);
  EXPECT_TRUE(token.stop_requested());
  EXPECT_EQ(call->state(), "in flight");
  EXPECT_EQ(permits.snapshot().in_use, 1);
  remote.let_one_through();
  EXPECT_EQ(call->state(), "timed_out");
  EXPECT_EQ(permits.snapshot().in_use, 0);
}

TEST_F(awaiting_a_call, an_attempt_may_end_inside_its_stop_callback) {
  const auto heeds = [&](context& ctx) -> task<reply> {
    const auto guard = ctx.on_cancel([this] { remote.let_one_through(); });
    co_await remote.wait();
    co_return bad;
  };
  awaiting call(standard(), heeds, stoppable());
  stop.request_stop();
  settle();
  EXPECT_EQ(call->state(), "cancelled");
}

TEST_F(awaiting_a_call, a_call_that_is_never_awaited_never_starts) {
  const auto captured = std::make_shared<int>(0);
  {
    const coroutine_work counts = [captured](context&) { return ++*captured, ready(good); };
    const auto call = co_try_call(standard(), counts);
    EXPECT_EQ(permits.snapshot().in_use, 0);
  }
  EXPECT_EQ(*captured, 0);
  EXPECT_EQ(captured.use_count(), 1);
}

task<reply> await_shared(call_awaitable<reply, reply>& call) {
  co_return co_await call;
}

TEST_F(awaiting_a_call, a_second_await_is_refused_while_the_call_runs_and_after_it) {
  auto call = co_call(standard(), suspended);
  const auto await_again = [&] { await_shared(call).run(); };
  task<reply> first = await_shared(call);
  first.start();
  expect_raises<std::logic_error>(await_again, "seawall: a call can be awaited only once");
  remote.let_one_through();
  EXPECT_EQ(first.await_resume().text, "ok");
  expect_raises<std::logic_error>(await_again, "seawall: a call can be awaited only once");
}

// The spellings that the compile error on g++ 12 recommends, and the one that it lets through.
TEST_F(awaiting_a_call, named_trivial_and_referred_to_operations_are_destroyed_once) {
  const auto policies = builder().build();
  const auto captured = std::make_shared<int>(1);
  const auto caller = [&]() -> task<int> {
    const auto named = [captured] { return lends_its_value(*captured); };
    const auto move_only = [captured, own = std::make_unique<int>(10)] { return lends_its_value(*own); };
    const call_options options{.idempotency_key = "a key that is too long for a short string"};
    int plain = 100;
    const auto first = co_await co_call(policies, named, options);
    const auto second = co_await co_call(policies, std::ref(move_only));
    const auto third = co_await co_call(policies, [&plain] { return lends_its_value(plain); });
    EXPECT_EQ(captured.use_count(), 3);
    co_return *first + *second + *third;
  };
  EXPECT_EQ(caller().run(), 111);
  EXPECT_EQ(captured.use_count(), 1);
}

#ifdef __cpp_exceptions
TEST_F(awaiting_a_call, co_call_rethrows_what_the_operation_throws_before_or_in_its_coroutine) {
  const coroutine_work before = [](context&) -> task<reply> { throw std::runtime_error("before"); };
  const coroutine_work inside = [&](context& ctx) -> task<reply> { co_return co_await before(ctx); };
  for (const coroutine_work& operation : {before, inside}) {
    auto call = co_call(builder().build(), operation);
    expect_raises<std::runtime_error>([&] { await_shared(call).run(); }, "before");
  }
}

TEST_F(awaiting_a_call, co_call_throws_a_rejection) {
  stop.request_stop();
  const call_options options = stoppable();
  auto call = co_call(standard(), suspended, options);
  EXPECT_THROW(await_shared(call).run(), rejected_error);
}
#endif

}  // namespace
}  // namespace seawall::test
