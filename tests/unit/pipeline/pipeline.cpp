// `call` beside `try_call`, the callables that a pipeline takes, and sharing one among threads.

#include <utility>
#include <vector>

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

using pipelines = unit;

int forty_two() {
  return 42;
}

TEST_F(pipelines, call_returns_what_the_operation_returned_even_a_failure) {
  const auto policies = builder().retry().build();
  EXPECT_EQ(policies.call(succeeding).text, "ok");
  EXPECT_EQ(policies.call(failing).text, "failed");
}

TEST_F(pipelines, call_raises_the_rejection_that_try_call_returns) {
  const auto policies = builder().retry().circuit_breaker({.trip = consecutive_failures{1}}).build();
  expect_raises<rejected_error>([&] { policies.call(failing); },
                                "seawall: circuit_open (an attempt may have taken effect)");
  EXPECT_EQ(ending(policies.try_call(failing)), "circuit_open");
  expect_raises<rejected_error>([&] { policies.call(failing); }, "seawall: circuit_open");
}

#ifdef __cpp_exceptions
TEST_F(pipelines, call_rethrows_the_operations_own_exception) {
  const auto policies = builder().retry().build();
  const work throws_range = [](context&) -> reply { throw std::out_of_range("row 7"); };
  const work throws_int = [](context&) -> reply { throw 7; };
  expect_raises<std::out_of_range>([&] { policies.call(throws_range); }, "row 7");
  EXPECT_THROW(policies.call(throws_int), int);
}
#endif

TEST_F(pipelines, take_a_plain_function_and_give_a_generic_lambda_the_context) {
  const auto policies = builder().build();
  EXPECT_EQ(policies.call(forty_two), 42);
  EXPECT_EQ(policies.call([](auto& ctx) { return ctx.attempt(); }), 1);
}

TEST_F(pipelines, never_move_from_or_copy_the_callable_between_attempts) {
  struct counter {
    int operator()(context& ctx) & {
      ctx.report(verdict::transient());
      return ++calls;
    }
    int operator()(context&) && = delete;

    int calls = 0;
    std::unique_ptr<int> forbids_copies;
  };
  EXPECT_EQ(builder().retry().build().call(counter()), 3);
}

TEST_F(pipelines, copies_share_state_and_outlive_the_original) {
  using guarded = pipeline<retry, circuit_breaker>;
  auto original =
      std::make_unique<guarded>(builder().retry().circuit_breaker({.trip = consecutive_failures{3}}).build());
  const guarded copy = *original;
  original->call(failing);
  original.reset();
  clock.reset();
  EXPECT_EQ(ending(copy.try_call(succeeding)), "circuit_open");
  EXPECT_EQ(copy.name(), "test");
}

TEST_F(pipelines, a_call_in_flight_survives_the_replacement_of_its_pipeline) {
  const auto make = [] { return pipeline_builder("test").retry().circuit_breaker().build(); };
  auto current = make();
  progress entered;
  progress replaced;
  const work waits = [&](context& ctx) { return entered.step(), replaced.await(), succeeding(ctx); };
  std::string ended;
  auto caller = in_thread([&] { ended = ending(pipeline(current).try_call(waits)); });
  entered.await();
  current = make();
  replaced.step();
  caller.join();
  EXPECT_EQ(ended, "ok");
}

TEST_F(pipelines, one_const_pipeline_keeps_each_threads_attempts_apart) {
  const circuit_breaker breaker({.trip = failure_rate{.threshold = 1, .window = 1h, .min_calls = 100'000}},
                                clock);
  const auto policies = builder().retry({.max_attempts = 4, .backoff = constant(0s)}).with(breaker).build();
  std::vector<std::jthread> threads;
  for (int needed = 1; needed <= 4; ++needed) {
    threads.push_back(in_thread([&, needed] {
      const work flaky = [&](context& ctx) {
        return ctx.attempt() < needed ? failing(ctx) : succeeding(ctx);
      };
      for (int call = 0; call < 1000; ++call) ASSERT_EQ(policies.try_call(flaky).attempts(), needed);
    }));
  }
  threads.clear();
  EXPECT_EQ(breaker.snapshot().calls, 10'000);
  EXPECT_EQ(breaker.snapshot().failures, 6'000);
}

}  // namespace
}  // namespace seawall::test
