// Leaving a call in ways that no policy decides: the thread is cancelled, or moving the result throws.

#include <functional>
#include <stdexcept>
#include <thread>

#include "support/unit.hpp"

#if defined(__cpp_exceptions) && defined(__GLIBCXX__) && defined(__linux__)
#include <pthread.h>

namespace seawall::test {
namespace {

class blocking_calls : public unit {
 protected:
  /// `pthread_exit` unwinds the stack just as cancellation does.
  static void expect_thread_to_exit_in(const std::function<void()>& body) {
    bool returned = false;
    std::thread([&] {
      body();
      returned = true;
    }).join();
    EXPECT_FALSE(returned);
  }

  void expect_nothing_held_or_counted() const {
    EXPECT_EQ(limit.snapshot().in_use, 0);
    EXPECT_EQ(limit.snapshot().queued, 0);
    EXPECT_EQ(breaker.snapshot().probes, 0);
    EXPECT_EQ(breaker.snapshot().failures, 0);
    EXPECT_EQ(clock->pending_timers(), 0U);
  }

  const circuit_breaker breaker{{.trip = consecutive_failures{2}, .open_for = 1s}, clock};
  const bulkhead limit{{.max_concurrent = 1, .max_queued = 1}};
  const pipeline<circuit_breaker, bulkhead, timeout> policies = builder()
                                                                    .with(breaker)
                                                                    .with(limit)
                                                                    .timeout(1s)
                                                                    .on_event([](const event& told) {
                                                                      if (told.kind == event_kind::queued)
                                                                        pthread_exit(nullptr);
                                                                    })
                                                                    .build();
  const work exits = [](context& ctx) -> reply {
    static_cast<void>(ctx.stop_token());
    pthread_exit(nullptr);
  };
};

TEST_F(blocking_calls, a_thread_cancelled_in_a_healthy_call_frees_its_permits) {
  expect_thread_to_exit_in([&] { static_cast<void>(policies.try_call(exits)); });
  expect_nothing_held_or_counted();
}

TEST_F(blocking_calls, a_thread_cancelled_in_a_probe_frees_its_slot) {
  for (int call = 0; call < 2; ++call) policies.call(failing);
  clock->advance(1s);
  expect_thread_to_exit_in([&] { static_cast<void>(policies.try_call(exits)); });
  expect_nothing_held_or_counted();
  EXPECT_EQ(breaker.state(), circuit_state::half_open);
  EXPECT_EQ(ending(policies.try_call(succeeding)), "ok");
}

TEST_F(blocking_calls, a_thread_cancelled_in_a_queue_leaves_it) {
  const work holds_the_permit = [&](context& ctx) {
    expect_thread_to_exit_in([&] { static_cast<void>(policies.try_call(succeeding)); });
    EXPECT_EQ(limit.snapshot().queued, 0);
    return succeeding(ctx);
  };
  EXPECT_EQ(ending(policies.try_call(holds_the_permit)), "ok");
  expect_nothing_held_or_counted();
}

struct fragile_failure {
  fragile_failure() = default;
  fragile_failure(const fragile_failure& /*other*/) { throw std::runtime_error("cannot be copied"); }

  [[nodiscard]] bool ok() const { return false; }
};

TEST_F(blocking_calls, a_failed_result_that_throws_when_moved_is_a_thrown_attempt) {
  const auto result = policies.try_call([] { return fragile_failure(); });
  EXPECT_EQ(text_of(result.exception()), "cannot be copied");
  EXPECT_EQ(breaker.snapshot().failures, 1);
  EXPECT_EQ(limit.snapshot().in_use, 0);
}

}  // namespace
}  // namespace seawall::test
#endif
