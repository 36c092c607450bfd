// However much ends inline, the stack does not grow. Without optimization no tail call can hide it.

#include <algorithm>
#include <cstdint>

#include "async/fixture.hpp"

namespace seawall::test {
namespace {

class stack_depth : public async_fixture {
 protected:
  static constexpr int many = STACK_DEPTH_ROUNDS;

  // The frame's own address: a sanitizer may keep local variables off the stack.
  [[gnu::noinline]] void measure() {
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    lowest_ = std::min(lowest_, here);
    highest_ = std::max(highest_, here);
    ++measured_;
  }

  void expect_flat(int measurements) const {
    EXPECT_EQ(measured_, measurements);
    EXPECT_LT(highest_ - lowest_, 16'384U);
  }

  /// A plain value and a plain awaiter, so that the time goes to the library.
  struct at_once : std::suspend_never {
    static int await_resume() { return 0; }
  };

  [[nodiscard]] auto tireless() const {
    return builder().retry({.max_attempts = many, .backoff = constant(0s)}).build();
  }

  const std::function<at_once(context&)> awaited = [this](context& ctx) {
    measure();
    ctx.report(verdict::transient());
    return at_once();
  };

 private:
  std::uintptr_t lowest_ = UINTPTR_MAX;
  std::uintptr_t highest_ = 0;
  int measured_ = 0;
};

TEST_F(stack_depth, many_completions_that_fail_inline) {
  start(tireless(), [&](context&, const completion<reply>& done) { measure(), done(bad); });
  expect_flat(many);
}

TEST_F(stack_depth, many_awaitables_that_fail_inline) {
  const auto caller = [&]() -> task<> { co_await co_call(tireless(), awaited); };
  caller().run();
  expect_flat(many);
}

TEST_F(stack_depth, many_calls_awaited_in_a_loop) {
  const auto policies = builder().build();
  const auto caller = [&]() -> task<> {
    for (int call = 0; call < many; ++call) co_await co_call(policies, awaited);
  };
  caller().run();
  expect_flat(many);
}

TEST_F(stack_depth, many_queued_calls_that_end_inline) {
  constexpr int waiters = many / 10;
  const auto policies = builder().bulkhead({.max_concurrent = 1, .max_queued = waiters}).build();
  const callback_work operation = [&](context&, const completion<reply>& done) { done(good); };
  const std::function<void(outcome<reply>)> done = [&](const outcome<reply>& result) {
    if (result.ok()) measure();
  };
  start(policies, held);
  for (int waiter = 0; waiter < waiters; ++waiter) start_call<reply>(policies, operation, done);
  pending[0](good);
  settle();
  expect_flat(waiters);
}

}  // namespace
}  // namespace seawall::test
