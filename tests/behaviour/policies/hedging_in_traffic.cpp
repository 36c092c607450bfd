// A hedge among many overlapping calls: it backs off where it only adds load, and nowhere else.

#include "support/behaviour.hpp"
#include "support/traffic.hpp"

namespace seawall::test {
namespace {

class busy_hedge : public traffic {
 protected:
  void use(const hedge_options& options) {
    drain();
    policy = hedge(options);
    hedged = builder().with(policy).build();
  }

  static double extra_share(const tally& seen) { return static_cast<double>(seen.requests) / seen.calls - 1; }

  hedge policy{{.delay = 15ms}};
  pipeline<hedge> hedged = builder().with(policy).build();
};

TEST_F(busy_hedge, backs_off_when_it_adds_to_a_queue) {
  workers = 4;
  dependency = script(succeeds().after(10ms));
  for (const hedge_options& options : {hedge_options{.delay = 15ms, .budget = retry_budget({}, clock)},
                                       hedge_options{.delay = 15ms}, hedge_options{.percentile = 0.95}}) {
    use(options);
    const tally& seen = offer(hedged, 352, 15s);
    EXPECT_LT(seen.percentile(50), 20ms);  // 15 ms with no hedge
    EXPECT_LT(extra_share(seen), 0.04);
  }
}

TEST_F(busy_hedge, does_not_double_the_load_on_a_slow_dependency_or_one_that_times_out) {
  for (const duration patience : times{1h, 200ms}) {
    use({.delay = 15ms});
    caller = [&, patience] { return call_options{.deadline = clock->now() + patience}; };
    dependency = script(succeeds().after(300ms));
    offer(hedged, 100, 1s);
    EXPECT_LT(extra_share(offer(hedged, 100, 5s)), 0.02);
    EXPECT_GT(policy.snapshot().delay, 300ms);

    dependency = script(succeeds().after(5ms));
    offer(hedged, 100, 2s);
    EXPECT_EQ(policy.snapshot().delay, 15ms);
  }
}

TEST_F(busy_hedge, a_few_lost_hedges_change_nothing) {
  dependency = script(succeeds().after(300ms));
  for (int call = 0; call <= 32; ++call) {
    EXPECT_EQ(policy.snapshot().delay, 15ms);
    const tally& one = offer(hedged, 1, 1ns);
    drain();
    EXPECT_EQ(one.requests, 2);
  }
  EXPECT_EQ(policy.snapshot().delay, 4 * 300ms - 2 * 15ms);
}

TEST_F(busy_hedge, still_cuts_off_rare_stragglers_when_most_hedges_lose) {
  dependency = [&](context&) {
    const double luck = draw();
    return succeeds().after(luck < 0.005 ? 500ms : luck < 0.05 ? 16ms : 8ms);
  };
  EXPECT_LT(std::ranges::max(offer(hedged, 200, 15s).latencies), 32ms);
}

TEST_F(busy_hedge, notices_that_hedges_win_again_though_no_first_attempt_ends) {
  caller = [&] { return call_options{.deadline = clock->now() + 500ms}; };
  dependency = script(succeeds().after(300ms));
  offer(hedged, 100, 2s);
  dependency = script{succeeds().after(1h), succeeds().after(10ms)};
  offer(hedged, 100, 4s);
  const tally& seen = offer(hedged, 100, 1s);
  drain();
  EXPECT_EQ(std::ssize(seen.latencies), seen.calls);
  EXPECT_EQ(seen.percentile(99), 25ms);
}

TEST_F(busy_hedge, an_attempt_that_fails_is_followed_at_once_while_it_backs_off) {
  dependency = script(succeeds().after(300ms));
  offer(hedged, 100, 2s);
  dependency = script{fails().after(1ms), succeeds().after(10ms)};
  EXPECT_EQ(offer(hedged, 100, 1s).percentile(99), 11ms);
  EXPECT_GT(policy.snapshot().delay, 300ms);
}

}  // namespace
}  // namespace seawall::test
