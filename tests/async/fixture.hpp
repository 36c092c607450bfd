// Starts calls in either async form, and watches how they end. Each form has one operation type, so that it
// is compiled once.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "async/task.hpp"
#include "support/pool_fixture.hpp"

namespace seawall::test {

using callback_work = std::function<void(context&, completion<reply>)>;
using coroutine_work = std::function<task<reply>(context&)>;

inline const reply good{"ok"};
inline const reply bad{"failed", verdict::transient()};

inline callback_work answers(const reply& answer) {
  return [answer](context&, const completion<reply>& done) { done(answer); };
}

inline task<reply> ready(reply answer) {
  co_return answer;
}

/// What a caller has been told.
struct watched_call {
  void end(outcome<reply> given) {
    result.emplace(std::move(given));
    thread = std::this_thread::get_id();
    ends.step();
  }

  /// As `ending`, if the call has ended exactly once.
  [[nodiscard]] std::string state() const {
    const int count = ends.count();
    if (count == 1) return ending(*result);
    return count == 0 ? "in flight" : "ended more than once";
  }

  std::string await() {
    ends.await();
    return state();
  }

  progress ends;
  std::optional<outcome<reply>> result;
  std::thread::id thread;
};

using watch = std::shared_ptr<watched_call>;

template <class Work = callback_work, class Pipeline>
watch start(const Pipeline& policies, const std::type_identity_t<Work>& operation,
            const call_options& options = {}) {
  auto call = std::make_shared<watched_call>();
  const std::function<void(outcome<reply>)> done = [call](outcome<reply> got) { call->end(std::move(got)); };
  start_call<reply>(policies, operation, done, options);
  return call;
}

/// Expects the call to end at once with an exception that starts with `words`. Without exceptions, to abort.
inline void expect_refused(const std::function<watch()>& call, const std::string& words) {
#ifdef __cpp_exceptions
  EXPECT_EQ(call()->state().rfind("threw " + words, 0), 0U);
#else
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(call(), words);
#endif
}

/// A coroutine that awaits one call. It must be destroyed on the thread that the call ends on.
class awaiting {
 public:
  template <class Pipeline>
  awaiting(const Pipeline& policies, const coroutine_work& operation, const call_options& options = {})
      : awaiting(co_try_call(policies, operation, options)) {}

  explicit awaiting(call_awaitable<reply, outcome<reply>> call) : caller_(await(std::move(call), seen_)) {
    caller_.start();
  }

  void destroy() { caller_.destroy(); }
  watched_call* operator->() { return &seen_; }

 private:
  static task<> await(call_awaitable<reply, outcome<reply>> call, watched_call& seen) {
    seen.end(co_await call);
  }

  watched_call seen_;
  task<> caller_;
};

class async_fixture : public pool_fixture {
 protected:
  ~async_fixture() override { EXPECT_EQ(clock->pending_timers(), 0U); }

  /// Runs what is due, without moving the time.
  void settle() { clock->advance(0s); }

  /// Three attempts, a second apart, that each hold the one permit for ten seconds at most.
  [[nodiscard]] auto standard(const pipeline_builder<>& settings) const {
    return settings.retry({.backoff = constant(1s)}).with(breaker).with(permits).timeout(10s).build();
  }

  [[nodiscard]] auto standard() const { return standard(builder()); }

  [[nodiscard]] call_options stoppable() const { return {.stop = stop.get_token()}; }

  const circuit_breaker breaker{{.trip = consecutive_failures{5}, .open_for = 1min}, clock};
  const bulkhead permits{{.max_concurrent = 1, .max_queued = 8}};
  std::stop_source stop = new_stop_source();

  // Operations that leave it to the test to end their attempts.
  std::deque<completion<reply>> pending;
  const callback_work held = [this](context&, completion<reply> done) { pending.push_back(std::move(done)); };
  turnstile remote;
  reply next_reply = good;
  const coroutine_work suspended = [this](context&) -> task<reply> {
    co_await remote.wait();
    co_return next_reply;
  };
};

}  // namespace seawall::test
