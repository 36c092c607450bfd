// A pipeline behind one type does what the pipeline does.

#include "support/unit.hpp"

namespace seawall::test {
namespace {

using erased_pipelines = unit;

TEST_F(erased_pipelines, hold_any_stack_and_share_its_state) {
  const auto typed = builder().retry().circuit_breaker({.trip = consecutive_failures{3}}).build();
  any_pipeline<reply> erased = typed;
  EXPECT_EQ(erased.name(), "test");
  EXPECT_EQ(erased.try_call(failing).attempts(), 3);
  EXPECT_EQ(ending(typed.try_call(succeeding)), "circuit_open");
  expect_raises<rejected_error>([&] { erased.call(succeeding); }, "seawall: circuit_open");
  erased = builder().build();
  EXPECT_EQ(erased.call(failing).text, "failed");
}

TEST_F(erased_pipelines, pass_the_calls_options_on) {
  const any_pipeline<reply> erased = builder().retry().circuit_breaker().build();
  const work echoes_key = [](context& ctx) { return reply{std::string(ctx.idempotency_key())}; };
  EXPECT_EQ(erased.try_call(failing, {.idempotent = false}).attempts(), 1);
  EXPECT_EQ(erased.call(echoes_key, {.idempotency_key = "k1"}).text, "k1");
}

int seven() {
  return 7;
}

TEST_F(erased_pipelines, take_any_callable_whose_result_converts_and_call_it_in_place) {
  const any_pipeline<long> erased = builder().build();
  auto counter = [calls = std::make_unique<int>(0)]() mutable { return ++*calls; };
  EXPECT_EQ(erased.call(seven), 7);
  EXPECT_EQ(erased.call(counter), 1);
  EXPECT_EQ(erased.call(counter), 2);
}

TEST_F(erased_pipelines, return_void_and_references) {
  int target = 0;
  any_pipeline<void>(builder().build()).call([&] { ++target; });
  EXPECT_EQ(target, 1);
  EXPECT_EQ(&any_pipeline<const int&>(builder().build()).call([&]() -> int& { return target; }), &target);
}

TEST_F(erased_pipelines, give_a_thread_pool_a_copy_of_the_callable) {
  const any_pipeline<int> erased = builder().thread_pool({.threads = 1}).build();
  auto counter = [calls = 0]() mutable { return ++calls; };
  EXPECT_EQ(erased.call(counter), 1);
  EXPECT_EQ(counter(), 1);
  expect_raises([&] { erased.call([held = std::make_unique<int>(0)] { return *held; }); },
                "seawall: a thread pool runs a copy of the operation, so it must be copyable");
}

static_assert(!operation_returning<int (*)(), const int&>, "the reference would dangle");
static_assert(!operation_returning<int (*)(), std::string>);

}  // namespace
}  // namespace seawall::test
