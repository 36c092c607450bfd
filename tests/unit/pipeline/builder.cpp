// A builder is a value, and its settings apply wherever they stand.

#include <type_traits>

#include "support/unit.hpp"

namespace seawall::test {
namespace {

using builders = unit;

static_assert(
    std::is_same_v<decltype(pipeline_builder("").timeout(1s).retry().circuit_breaker().bulkhead().build()),
                   pipeline<timeout, retry, circuit_breaker, bulkhead>>);

TEST_F(builders, a_clock_named_last_reaches_every_policy) {
  const auto policies = pipeline_builder("test")
                            .retry({.max_attempts = 2, .backoff = constant(1h)})
                            .circuit_breaker({.trip = consecutive_failures{1}, .open_for = 1h})
                            .clock(clock)
                            .build();
  EXPECT_EQ(policies.try_call(failing).attempts(), 2);
  EXPECT_EQ(now(), 1h);
}

TEST_F(builders, each_build_makes_policies_of_its_own) {
  const auto plan = builder().retry().circuit_breaker({.trip = consecutive_failures{3}});
  const auto first = plan.build();
  first.call(failing);
  EXPECT_EQ(ending(first.try_call(succeeding)), "circuit_open");
  EXPECT_EQ(ending(plan.build().try_call(succeeding)), "ok");
}

TEST_F(builders, extending_one_leaves_it_as_it_was) {
  int heard = 0;
  const auto base = builder();
  const auto extended = base.on_event([&](const event&) { ++heard; }).with(retry({.max_attempts = 2}));
  EXPECT_EQ(base.build().try_call(failing).attempts(), 1);
  EXPECT_EQ(heard, 0);
  EXPECT_EQ(extended.build().try_call(failing).attempts(), 2);
  EXPECT_GT(heard, 0);
}

TEST_F(builders, keep_their_own_copy_of_the_name) {
  std::string name(256, 'a');
  const pipeline_builder plan(name);
  name.assign(256, 'b');
  EXPECT_EQ(plan.build().name(), std::string(256, 'a'));
}

TEST_F(builders, a_fallback_value_converts_to_each_calls_result) {
  const auto policies = builder().fallback("spare").build();
  const auto fails_with_text = [](context& ctx) { return ctx.report(verdict::permanent()), std::string(); };
  EXPECT_EQ(policies.call(fails_with_text), "spare");
}

TEST_F(builders, take_over_a_move_only_gate_which_copies_of_the_pipeline_share) {
  struct once {
    admission<int> acquire(const context& /*ctx*/) const {
      if ((*calls)++ == 0) return 0;
      return rejection{errc::refused};
    }
    void complete(int /*permit*/, verdict /*result*/, const context& /*ctx*/) {}

    std::unique_ptr<int> calls = std::make_unique<int>(0);
  };
  const auto policies = builder().with(once()).build();
  EXPECT_EQ(ending(pipeline(policies).try_call(succeeding)), "ok");
  EXPECT_EQ(ending(policies.try_call(succeeding)), "refused");
}

TEST_F(builders, copy_a_gate_that_is_passed_by_value_and_share_one_that_is_passed_by_pointer) {
  struct counter {
    admission<int> acquire(const context& /*ctx*/) { return ++calls; }
    void complete(int /*permit*/, verdict /*result*/, const context& /*ctx*/) const {}
    int calls = 0;
  };
  const auto gate = std::make_shared<counter>();
  EXPECT_TRUE(builder().with(*gate).build().try_call(succeeding).ok());
  EXPECT_EQ(gate->calls, 0);
  EXPECT_TRUE(builder().with(gate).build().try_call(succeeding).ok());
  EXPECT_EQ(gate->calls, 1);
}

}  // namespace
}  // namespace seawall::test
