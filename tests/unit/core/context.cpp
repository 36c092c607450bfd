// What an operation learns from its context, and its stop token and cancel callbacks.

#include <limits>
#include <optional>
#include <stop_token>
#include <vector>

#include "seawall/core/call_notes.hpp"
#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {
namespace {

class contexts : public unit {
 protected:
  /// Runs `look` as an attempt under a timeout.
  void within(any_duration limit, const std::function<void(context&)>& look,
              const call_options& options = {}) {
    const work looks = [&](context& ctx) { return look(ctx), reply{}; };
    EXPECT_EQ(builder().timeout(limit).build().try_call(looks, options).attempts(), 1);
  }
};

TEST_F(contexts, attempts_count_from_one) {
  std::string seen;
  const work counts = [&](context& ctx) { return seen += std::to_string(ctx.attempt()), failing(ctx); };
  builder().retry().build().call(counts);
  EXPECT_EQ(seen, "123");
}

TEST_F(contexts, remaining_runs_down_to_zero_and_stays_there) {
  clock->advance(10s);
  within(2s, [&](context& ctx) {
    EXPECT_EQ(ctx.deadline(), time_point(12s));
    clock->advance(500ms);
    EXPECT_EQ(ctx.now(), time_point(10500ms));
    EXPECT_EQ(ctx.remaining(), 1500ms);
    clock->advance(1h);
    EXPECT_EQ(ctx.remaining(), 0s);
    EXPECT_EQ(ctx.timeout_ms(), 1);
  });
}

TEST_F(contexts, timeout_ms_rounds_up_and_fits_an_int) {
  constexpr int most = std::numeric_limits<int>::max();
  std::vector<int> given;
  for (const duration limit : std::vector<duration>{1ns, 1ms, 1ms + 1ns, 300ms, 1ms * most, 1ms * most + 1ns,
                                                    24h * 50, duration::max() - 1ns, duration::max()}) {
    within(limit, [&](context& ctx) { given.push_back(ctx.timeout_ms()); });
  }
  EXPECT_EQ(given, (std::vector{1, 1, 2, 300, most, most, most, most, most}));
}

TEST_F(contexts, with_no_deadline_remaining_is_long_but_safe_to_add_to_a_clock) {
  const work looks = [](context& ctx) {
    EXPECT_EQ(ctx.deadline(), time_point::max());
    EXPECT_GT(std::chrono::system_clock::now() + ctx.remaining(),
              std::chrono::system_clock::now() + std::chrono::years(10));
    EXPECT_FALSE(ctx.stop_token().stop_possible());
    return reply{};
  };
  EXPECT_TRUE(builder().build().try_call(looks).ok());
}

TEST_F(contexts, one_timer_is_set_and_only_when_the_token_is_asked_for) {
  within(1s, [&](context& ctx) {
    EXPECT_EQ(clock->pending_timers(), 0U);
    const std::stop_token stop = ctx.stop_token();
    EXPECT_TRUE(ctx.stop_token() == stop);
    EXPECT_EQ(clock->pending_timers(), 1U);
    clock->advance(1s - 1ns);
    EXPECT_FALSE(stop.stop_requested());
    clock->advance(1ns);
    EXPECT_TRUE(stop.stop_requested());
  });
}

TEST_F(contexts, a_token_asked_for_too_late_has_fired_already) {
  within(1s, [&](context& ctx) {
    clock->advance(1s);
    bool called = false;
    const auto guard = ctx.on_cancel([&] { called = true; });
    EXPECT_TRUE(called);
  });
}

TEST_F(contexts, on_cancel_runs_once_and_only_while_its_guard_lives) {
  std::stop_source source = new_stop_source();
  int calls = 0;
  const auto body = [&](context& ctx) {
    static_cast<void>(ctx.on_cancel([&] { calls += 100; }));
    const auto guard = ctx.on_cancel([&] { ++calls; });
    source.request_stop();
    EXPECT_EQ(calls, 1);
    clock->advance(2s);
  };
  within(1s, body, {.stop = source.get_token()});
  EXPECT_EQ(calls, 1);
}

TEST_F(contexts, every_thread_that_asks_at_once_gets_a_token_that_fires) {
  within(1s, [&](context& ctx) {
    std::vector<std::stop_token> tokens(8);
    std::vector<std::jthread> threads;
    threads.reserve(tokens.size());
    for (std::stop_token& stop : tokens) threads.push_back(in_thread([&] { stop = ctx.stop_token(); }));
    threads.clear();
    clock->advance(1s);
    for (const std::stop_token& stop : tokens) EXPECT_TRUE(stop.stop_requested());
  });
}

// A stop callback that was left behind would keep its attempt's token alive, and fire it.
TEST_F(contexts, calls_that_share_a_stop_token_leave_no_timer_and_no_callback) {
  std::stop_source shared = new_stop_source();
  std::vector<std::stop_token> tokens;
  const work keeps_token = [&](context& ctx) { return tokens.push_back(ctx.stop_token()), reply{}; };
  const auto policies = builder().timeout(1h).build();
  for (int call = 0; call < 100'000; ++call) policies.call(keeps_token, {.stop = shared.get_token()});
  EXPECT_EQ(clock->pending_timers(), 0U);
  shared.request_stop();
  int live = 0;
  for (const std::stop_token& stop : tokens) live += stop.stop_requested() ? 1 : 0;
  EXPECT_EQ(live, 0);
}

#ifdef __cpp_exceptions
TEST_F(contexts, what_a_cancel_callback_throws_is_dropped) {
  within(1s, [&](context& ctx) {
    const auto guard = ctx.on_cancel([] { throw std::runtime_error("bug"); });
    clock->advance(1s);
    EXPECT_TRUE(ctx.stop_token().stop_requested());
  });
}
#endif

// Two hedged branches count their attempts alike, and one's work in a pool can follow the other's in memory.
TEST_F(contexts, an_attempt_is_not_taken_for_an_earlier_one_at_its_address) {
  within(1s, [](context& whole) {
    detail::call_scope& call = detail::scope_of(whole);
    call.own_notes();
    std::optional<detail::call_scope> part;
    for (const bool is_first : {true, false}) {
      part.emplace(call.env, nullptr);
      part->share_notes(call);
      detail::call_scope nested(call.env, nullptr);
      nested.parent = &*part;
      EXPECT_EQ(nested.own_notes().claim_ancestors(), is_first);
    }
  });
}

}  // namespace
}  // namespace seawall::test
