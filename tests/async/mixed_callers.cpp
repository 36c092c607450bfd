// Blocking and async callers on the same policies, side by side and nested.

#include <vector>

#include "async/fixture.hpp"

namespace seawall::test {
namespace {

using mixed_callers = async_fixture;

TEST_F(mixed_callers, share_one_breaker) {
  const auto policies = builder().with(breaker).build();
  const watch in_flight = start(policies, held);
  awaiting suspended_call(policies, suspended);
  for (int failure = 0; failure < 3; ++failure) policies.call(failing);
  pending[0](bad);
  EXPECT_EQ(breaker.state(), circuit_state::closed);
  next_reply = bad;
  remote.let_one_through();
  EXPECT_EQ(ending(policies.try_call(succeeding)), "circuit_open");

  clock->advance(1min);
  const watch probe = start(policies, held);
  EXPECT_EQ(ending(policies.try_call(succeeding)), "circuit_open");
  pending.at(1)(good);
  EXPECT_EQ(ending(policies.try_call(succeeding)), "ok");
}

TEST_F(mixed_callers, wait_in_one_queue_first_in_first_out) {
  const auto policies = pipeline_builder("test").with(permits).build();
  const watch holder = start(policies, held);
  std::string order;  // guarded by the permit
  std::vector<std::jthread> blocked;
  std::vector<watch> started_calls;
  for (const char name : std::string("aBcDEf")) {
    const int queued = permits.snapshot().queued;
    const work signs = [&order, name](context&) { return order += name, good; };
    if (name < 'a') {
      blocked.push_back(in_thread([&policies, signs] { policies.call(signs); }));
    } else {
      started_calls.push_back(
          start(policies, [signs](context& ctx, const completion<reply>& done) { done(signs(ctx)); }));
    }
    EXPECT_TRUE(eventually([&] { return permits.snapshot().queued > queued; }));
  }
  pending[0](good);
  blocked.clear();
  for (const watch& call : started_calls) EXPECT_EQ(call->await(), "ok");
  EXPECT_EQ(order, "aBcDEf");
}

}  // namespace
}  // namespace seawall::test
