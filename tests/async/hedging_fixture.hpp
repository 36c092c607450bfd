// Makes hedged calls in both async forms, on one thread in virtual time.
#pragma once

#include <coroutine>
#include <stop_token>
#include <vector>

#include "async/fixture.hpp"

namespace seawall::test {

enum class call_form { callback, coroutine };

class hedging_fixture : public async_fixture, public ::testing::WithParamInterface<call_form> {
 protected:
  using moments = std::vector<duration>;

  ~hedging_fixture() override {
    drain();
    EXPECT_EQ(room.snapshot().in_use, 0);
  }

  [[nodiscard]] auto hedged(const hedge_options& options = {}) {
    return recording().hedge(options).with(room).build();
  }

  pipeline_builder<> recording() {
    return builder().on_event([this](const event& told) { events.push_back(told.kind); });
  }

  /// Starts a call whose attempts act out `plan`.
  template <class Pipeline>
  watched_call& begin(const Pipeline& policies, const script& plan, const call_options& options = {}) {
    if (GetParam() == call_form::coroutine) {
      const coroutine_work operation = [this, plan](context& ctx) { return act_out_awaited(plan(ctx), ctx); };
      return *awaited_.emplace_back(policies, operation, options).operator->();
    }
    const callback_work operation = [this, plan](context& ctx, const completion<reply>& done) {
      const step next = plan(ctx);
      act_out(next, ctx, [next, done] { next.thrown ? done.fail(next.thrown) : done(next.returns); });
    };
    return *watched_.emplace_back(start(policies, operation, options));
  }

  /// Moves the clock until the call has ended.
  template <class Pipeline>
  const outcome<reply>& run(const Pipeline& policies, const script& plan, const call_options& options = {}) {
    watched_call& call = begin(policies, plan, options);
    while (!call.result) {
      if (!clock->step()) std::abort();  // the call waits for something that cannot come
    }
    EXPECT_EQ(call.ends.count(), 1);
    return *call.result;
  }

  void drain() {
    while (clock->step()) {
    }
  }

  [[nodiscard]] int count(event_kind kind) const {
    return static_cast<int>(std::count(events.begin(), events.end(), kind));
  }

  const bulkhead room{{.max_concurrent = 8}};
  const step slow = succeeds("slow").after(1s).or_when_stopped();
  const step quick = succeeds("quick").after(10ms);
  moments starts;
  moments stops;  ///< when attempts were told to stop
  std::vector<event_kind> events;

 private:
  using stop_guard = std::stop_callback<std::function<void()>>;

  /// Calls `end` once, from the clock: after the step's time, or when it heeds its stop token.
  void act_out(const step& next, const context& ctx, const std::function<void()>& end) {
    starts.push_back(now());
    const auto ended = std::make_shared<bool>(false);
    const auto end_once = [ended, end] {
      if (!std::exchange(*ended, true)) end();
    };
    const auto guard = std::make_shared<stop_guard>(ctx.stop_token(), [=, this] {
      stops.push_back(now());
      if (next.heeds_stop) clock->call_after(0s, end_once);
    });
    clock->call_after(next.takes, [guard, end_once] { end_once(); });
  }

  task<reply> act_out_awaited(step next, context& ctx) {
    turnstile gate;
    act_out(next, ctx, [&gate] { gate.let_one_through(); });
    co_await gate.wait();
    if (next.thrown) std::rethrow_exception(next.thrown);
    co_return next.returns;
  }

  std::deque<awaiting> awaited_;
  std::vector<watch> watched_;
};

inline std::string name_of_form(const ::testing::TestParamInfo<call_form>& run) {
  return run.param == call_form::callback ? "callback" : "coroutine";
}

}  // namespace seawall::test
