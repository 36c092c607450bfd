// A five-policy async call that completes inline allocates twice at most.
// This is a program of its own, because it replaces the global allocation functions.

#include <gtest/gtest.h>

#include <chrono>
#include <coroutine>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <new>

#include "async/task.hpp"
#include "seawall/seawall.hpp"
#include "support/stop_source.hpp"

namespace {
int allocated = 0;
}

// Not inlined, or g++ takes `free` for a mismatch with `new`.
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocated;
  return std::malloc(size);
}

void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  std::abort();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}

[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace seawall::test {
namespace {

using namespace std::chrono_literals;

int allocations_in(const std::function<void()>& action) {
  allocated = 0;
  action();
  return allocated;
}

class async_allocations : public ::testing::Test {
 protected:
  const pipeline<fallback<int>, retry, circuit_breaker, bulkhead, timeout> policies =
      pipeline_builder("test").fallback(0).retry().circuit_breaker().bulkhead().timeout(1h).build();
  const std::stop_source stop = new_stop_source();
  const call_options options{.stop = stop.get_token(), .deadline = real_clock()->now() + 1h};
  int result = 0;
};

TEST_F(async_allocations, in_callback_form) {
  const int made = allocations_in([&] {
    start_call<int>(
        policies, [](context&, const completion<int>& done) { done(42); },
        [&](const outcome<int>& given) { result = given.value(); }, options);
  });
  EXPECT_EQ(result, 42);
  EXPECT_EQ(made, 1);
}

struct answer : std::suspend_never {
  static int await_resume() { return 42; }
};

TEST_F(async_allocations, in_awaitable_form) {
  const auto body = [&]() -> task<> {
    result = co_await co_call(policies, [] { return answer(); }, options);
  };
  const task<> caller = body();
  const int made = allocations_in([&] { caller.start(); });
  EXPECT_EQ(result, 42);
  EXPECT_GE(made, 1);
  EXPECT_LE(made, 2);
}

}  // namespace
}  // namespace seawall::test
