// Failover: which endpoint a call goes to, and when it moves on.

#include <string>

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

class failover_fixture : public behaviour {
 protected:
  /// Returns the endpoints that the call went to, and how it ended.
  template <class Pipeline>
  std::string route(const Pipeline& policies, const std::vector<step>& at_each,
                    const call_options& options = {}) {
    std::string visited;
    const script plan = [&](context& ctx) {
      visited += std::to_string(ctx.endpoint()) + " ";
      return at_each.at(ctx.endpoint());
    };
    const std::string ended = ending(try_call(policies, plan, options));
    return visited + ended;
  }

  const failover replicas{
      {.endpoints = 3, .circuit_breaker = {.trip = consecutive_failures{2}, .open_for = 10s}}, clock};
  const pipeline<failover> reads = builder().with(replicas).build();
  const step up = succeeds();
  const step down = fails();
};

SEAWALL_BEHAVIOUR_SUITE(failovers, failover_fixture);

TEST_P(failovers, moves_on_at_once_skips_an_open_endpoint_and_comes_back_to_it) {
  EXPECT_EQ(route(reads, {up, up, up}), "0 ok");
  EXPECT_EQ(route(reads, {down, fails(verdict::permanent()), up}), "0 1 2 ok");
  EXPECT_EQ(route(reads, {down, up, up}), "0 1 ok");
  EXPECT_EQ(route(reads, {down, up, up}), "1 ok");
  EXPECT_EQ(now(), 0s);
  EXPECT_EQ(count_of(event_kind::failed_over), 3);
  EXPECT_EQ(replicas.snapshot().open, 1);
  advance_to(10s);
  EXPECT_EQ(route(reads, {up, up, up}), "0 ok");
  EXPECT_EQ(replicas.breaker(0).state(), circuit_state::closed);
}

TEST_P(failovers, with_no_endpoint_left_the_caller_gets_the_last_real_result) {
  replicas.breaker(2).force_open();
  EXPECT_EQ(route(reads, {down, fails(verdict::transient(), "second"), up}), "0 1 second");
}

TEST_P(failovers, with_every_breaker_open_it_names_the_soonest_probe) {
  replicas.breaker(0).force_open();
  for (int call = 0; call < 2; ++call) route(reads, {up, down, down.after(1s)});
  const auto result = try_call(reads, up);
  EXPECT_EQ(result.rejection(), (rejection{errc::circuit_open, 9s}));
  EXPECT_FALSE(result.maybe_applied());
}

TEST_P(failovers, a_write_moves_on_only_if_it_was_not_sent_or_has_a_key) {
  EXPECT_EQ(route(reads, {fails(verdict::not_sent()), down, up}, {.idempotent = false}), "0 1 failed");
  EXPECT_EQ(route(reads, {down, up, up}, {.idempotent = false, .idempotency_key = "k"}), "0 1 ok");
}

TEST_P(failovers, what_is_not_the_endpoints_fault_ends_the_call) {
  EXPECT_EQ(route(reads, {fails(verdict::ignored()), up, up}), "0 failed");
  EXPECT_EQ(route(reads, {down.after(2s), up, up}, {.stop = cancelled_after(1s)}), "0 cancelled");
  EXPECT_EQ(route(reads, {up.after(2s), up, up}, {.deadline = at(now() + 1s)}), "0 timed_out");
  const auto limited = builder().with(replicas).rate_limit({.permits = 1}).build();
  EXPECT_EQ(route(limited, {up, up, up}), "0 ok");
  EXPECT_EQ(route(limited, {up, up, up}), "rate_limited");
  EXPECT_EQ(count_of(event_kind::failed_over), 0);
}

TEST_P(failovers, a_timeout_inside_is_the_endpoints_failure) {
  const auto timed = builder().with(replicas).timeout(1s).build();
  EXPECT_EQ(route(timed, {up.after(2s), up, up}), "0 1 ok");
  EXPECT_EQ(replicas.breaker(0).snapshot().failures, 1);
}

TEST_P(failovers, round_robin_starts_at_each_in_turn) {
  const auto spread = builder().failover({.endpoints = 3, .round_robin = true}).build();
  for (const char* expected : {"0 ok", "1 ok", "2 0 ok", "0 ok"})
    EXPECT_EQ(route(spread, {up, up, down}), expected);
}

}  // namespace
}  // namespace seawall::test
