// Every kind of result passes through a pipeline, a thread pool and a fallback.

#include <type_traits>
#include <utility>

#include "support/unit.hpp"

namespace seawall::test {
namespace {

class outcomes : public unit {
 protected:
  const pipeline<retry, thread_pool> pooled = builder().retry().thread_pool({.threads = 1}).build();
};

/// Move-only, with no default constructor and no assignment.
struct token {
  explicit token(int given) : number(std::make_unique<int>(given)) {}
  token(token&&) = default;
  token& operator=(token&&) = delete;

  std::unique_ptr<int> number;
};

TEST_F(outcomes, hold_void) {
  const auto fails_once = [](context& ctx) {
    if (ctx.attempt() == 1) ctx.report(verdict::transient());
  };
  const outcome<void> result = pooled.try_call(fails_once);
  EXPECT_TRUE(result.ok() && result.has_value());
  EXPECT_EQ(result.attempts(), 2);

  int answered = 0;
  builder().fallback([&] { ++answered; }).build().call(fails_once);
  EXPECT_EQ(answered, 1);
}

TEST_F(outcomes, hold_a_reference_to_the_same_object) {
  int target = 0;
  int spare = 0;
  const auto refers = [&](context& ctx) -> int& {
    if (ctx.attempt() == 1) ctx.report(verdict::transient());
    return target;
  };
  const outcome<int&> result = pooled.try_call(refers);
  EXPECT_EQ(&result.value(), &target);
  EXPECT_EQ(&pooled.call(refers), &target);
  EXPECT_EQ(&builder().fallback([&]() -> int& { return spare; }).build().call(refers), &spare);
}

TEST_F(outcomes, hold_an_rvalue_reference_without_moving_from_it) {
  token source(1);
  const auto policies = builder().build();
  const token&& same = policies.call([&]() -> token&& { return std::move(source); });
  EXPECT_EQ(&same, &source);
  EXPECT_TRUE(same.number);
}

TEST_F(outcomes, hold_a_value_that_can_only_be_moved) {
  const auto numbered = [](context& ctx) {
    if (ctx.attempt() < 3) ctx.report(verdict::transient());
    return token(ctx.attempt());
  };
  outcome<token> result = pooled.try_call(numbered);
  EXPECT_EQ(*result.value().number, 3);
  outcome<token> moved = std::move(result);
  EXPECT_EQ(*std::move(moved).value().number, 3);

  const auto adds_ten = [](const outcome<token>& failed) { return token(*failed.value().number + 10); };
  EXPECT_EQ(*builder().fallback(adds_ten).build().call(numbered).number, 11);
}

TEST_F(outcomes, a_fallback_may_return_the_failed_value_itself) {
  const auto same = [](const outcome<reply>& failed) -> const reply& { return failed.value(); };
  EXPECT_EQ(ending(builder().fallback(same).build().try_call(failing)), "failed");
}

TEST_F(outcomes, can_be_copied_and_assigned) {
  outcome<reply> result = pooled.try_call(failing);
  const outcome<reply> copy = result;
  result = pooled.try_call(succeeding);
  EXPECT_EQ(ending(copy), "failed");
  EXPECT_EQ(copy.attempts(), 3);
  EXPECT_EQ(ending(result), "ok");
  EXPECT_EQ(result.attempts(), 1);
}

TEST_F(outcomes, asking_a_rejection_for_its_value_raises_it) {
  const outcome<reply> result = builder().build().try_call(succeeding, {.deadline = clock->now()});
  EXPECT_FALSE(result.ok() || result.has_value() || result.exception());
  expect_raises<rejected_error>([&] { static_cast<void>(result.value()); }, "seawall: timed_out");
}

static_assert(std::is_same_v<decltype(std::declval<const outcome<int>&>().value()), const int&>);
static_assert(std::is_same_v<decltype(std::declval<outcome<int>>().value()), int>,
              "a temporary outcome must not hand out a reference that dangles");
static_assert(!std::is_copy_constructible_v<outcome<token>>);

}  // namespace
}  // namespace seawall::test
