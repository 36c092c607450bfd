// Real threads on the real clock, for ThreadSanitizer above all. No check depends on how fast anything runs:
// a test goes on until it has seen what it is after.
#include <gtest/gtest.h>

#include <chrono>
#include <thread>
#include <vector>

#include "seawall/seawall.hpp"
#include "stress/accounts.hpp"
#include "stress/service.hpp"
#include "stress/shop.hpp"

namespace stress {
namespace {

using seawall::circuit_state;
using seawall::errc;
using seawall::event_kind;

/// Every test leaves the timers and threads that it found.
class Stress : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(pending_timers(), 0U);
    threads_before_ = live_threads();
  }

  void TearDown() override {
    expect_threads_to_end();
    EXPECT_EQ(pending_timers(), 0U);
    EXPECT_EQ(enlisted_threads.get(), 0);
  }

  // A pool that was dropped by its own worker ends a little later.
  void expect_threads_to_end() const {
    EXPECT_TRUE(eventually([&] { return live_threads() <= threads_before_; })) << live_threads();
  }

 private:
  long threads_before_ = 0;
};

bool has_seen_everything(service& busy) {
  for (const errc code :
       {errc::circuit_open, errc::bulkhead_full, errc::rate_limited, errc::timed_out, errc::cancelled}) {
    if (busy.rejections[code].get() == 0) return false;
  }
  for (const event_kind kind : {event_kind::retry_scheduled, event_kind::queued, event_kind::circuit_changed,
                                event_kind::fallback_used, event_kind::call_succeeded}) {
    if (busy.events[kind].get() == 0) return false;
  }
  if (busy.stop_reasons[seawall::stop_reason::budget].get() == 0) return false;
  return busy.accepted_submissions.get() > 0 && busy.stops_heard.get() > 0 && busy.replacements.get() > 10;
}

void expect_within_rate_and_budget(service& busy, std::chrono::duration<double> elapsed) {
  EXPECT_LE(busy.paced_attempts.get(), service::rate.burst + service::rate.permits * elapsed.count());
  const auto count = [&](event_kind kind) { return static_cast<double>(busy.budgeted_events[kind].get()); };
  const double calls = count(event_kind::call_succeeded) + count(event_kind::call_failed);
  EXPECT_LE(count(event_kind::retry_scheduled),
            service::share.ratio * calls + service::share.min_per_second * (1 + elapsed.count()));
}

TEST_F(Stress, EverythingAtOnceEndsWithAllAccountedFor) {
  const auto began = std::chrono::steady_clock::now();
  service busy;
  crowd users;
  users.add(4, [&] { busy.call(); });
  users.add(3, [&] { busy.call_on_this_thread(); });
  users.add(1, [&] { busy.submit(); });
  users.add(1, [&] { busy.cancel(); });
  users.add(1, [&] { busy.operate_breaker(); });
  users.add(1, [&] {
    std::this_thread::sleep_for(up_to(milliseconds(20)));
    busy.replace_pipeline();
    busy.flood_back_pool();
  });
  EXPECT_TRUE(users.run(milliseconds(1800), [&] { return has_seen_everything(busy); }));

  busy.drop_pipeline();
  EXPECT_TRUE(eventually([&] { return busy.objects.get() == 0; })) << busy.objects.get();
  busy.back_pool.shutdown();
  expect_threads_to_end();

  const auto ended = [&] {
    return busy.events[event_kind::call_succeeded].get() + busy.events[event_kind::call_failed].get();
  };
  EXPECT_TRUE(eventually([&] { return ended() >= busy.calls.get(); }));
  EXPECT_EQ(ended(), busy.calls.get());
  expect_within_rate_and_budget(busy, std::chrono::steady_clock::now() - began);
  EXPECT_EQ(busy.in_bulkhead.get(), 0);
  EXPECT_EQ(busy.in_back_pool.get(), 0);
  EXPECT_EQ(busy.bulkhead.snapshot().in_use, 0);
  EXPECT_EQ(busy.bulkhead.snapshot().queued, 0);
  EXPECT_EQ(busy.back_pool.snapshot().in_use, 0);
  EXPECT_EQ(busy.back_pool.snapshot().queued, 0);
  EXPECT_EQ(busy.breaker.snapshot().probes, 0);

  // It began closed and ends closed, so if each transition was heard once, they cancel out.
  busy.breaker.reset();
  for (const circuit_state state : {circuit_state::closed, circuit_state::open, circuit_state::half_open}) {
    EXPECT_EQ(busy.entered_less_left[state].get(), 0) << to_string(state);
  }
}

bool has_seen_everything(shop& busy) {
  for (const event_kind kind : {event_kind::hedge_started, event_kind::failed_over,
                                event_kind::retry_scheduled, event_kind::cache_hit, event_kind::cache_miss}) {
    if (busy.events[kind].get() == 0) return false;
  }
  return busy.rejections[errc::timed_out].get() > 0 && busy.rejections[errc::cancelled].get() > 0 &&
         busy.charges_refused.get() > 20 && busy.charged_in_vain.get() > 20 && busy.charged.get() > 200;
}

TEST_F(Stress, ANestedEffectHappensAtMostOnceAndIsNeverDenied) {
  shop busy;
  crowd users;
  users.add(3, [&] { busy.order_blocking(); });
  users.add(2, [&] { busy.order_async(); });
  users.add(1, [&] { busy.cancel(); });
  EXPECT_TRUE(users.run(milliseconds(2000), [&] { return has_seen_everything(busy); }));

  EXPECT_TRUE(eventually([&] { return busy.orders.get() == 0; })) << busy.orders.get();
  busy.shut_down();
  EXPECT_TRUE(eventually([&] { return pending_timers() == 0 && busy.answers.snapshot().loads == 0; }));
}

// Probes from different half-open spells may overlap, so this breaker stays in one.
TEST_F(Stress, AHalfOpenBreakerNeitherExceedsNorLosesItsProbes) {
  constexpr int probes = 3;
  const seawall::circuit_breaker breaker({.trip = seawall::consecutive_failures{1},
                                          .open_for = milliseconds(0),
                                          .half_open_probes = probes,
                                          .probe_timeout = std::chrono::hours(24)});
  breaker.try_acquire().complete(seawall::verdict::transient());
  const auto guarded = seawall::pipeline_builder("probes").with(breaker).build();

  counter inside;
  counters<bool> admitted;
  crowd users;
  users.add(8, [&] {
    const auto result = guarded.try_call([&](seawall::context& ctx) {
      const presence self(inside);
      EXPECT_LE(self.place(), probes);
      ctx.report(seawall::verdict::ignored());
      if (roll(8) == 0) std::this_thread::sleep_for(microseconds(1));
    });
    admitted[result.attempts() == 1].add();
  });
  EXPECT_TRUE(users.run(milliseconds(400),
                        [&] { return admitted[true].get() > 100 && admitted[false].get() > 100; }));

  std::vector<seawall::circuit_breaker::permit> held;
  for (int taken = 0; taken < probes; ++taken) EXPECT_TRUE(held.emplace_back(breaker.try_acquire()));
  EXPECT_FALSE(breaker.try_acquire());
  EXPECT_EQ(breaker.state(), circuit_state::half_open);
}

// Waits end by deadline just as permits are handed over. One waiter has no limit, so a lost wake-up hangs it.
TEST_F(Stress, AQueueHandsOverItsOnlyPermitLikeAMutex) {
  const seawall::bulkhead single({.max_concurrent = 1, .max_queued = 6});
  const auto guarded = seawall::pipeline_builder("queue").with(single).build();

  long visits = 0;  // guarded by the bulkhead alone
  counters<bool> served;
  const auto visit = [&](seawall::time_point deadline) {
    const auto result = guarded.try_call(
        [&] {
          const long before = visits;
          if (roll(4) == 0) std::this_thread::sleep_for(microseconds(1));
          visits = before + 1;
        },
        {.deadline = deadline});
    served[result.attempts() == 1].add();
    EXPECT_TRUE(result.ok() || (result.rejection() == seawall::rejection{errc::timed_out} &&
                                std::chrono::steady_clock::now() >= deadline));
  };
  crowd users;
  users.add(6, [&] { visit(std::chrono::steady_clock::now() + up_to(microseconds(300))); });
  users.add(1, [&] { visit(seawall::time_point::max()); });
  EXPECT_TRUE(
      users.run(milliseconds(500), [&] { return served[true].get() > 100 && served[false].get() > 100; }));

  EXPECT_EQ(visits, served[true].get());
  EXPECT_EQ(single.snapshot().in_use, 0);
  EXPECT_EQ(single.snapshot().queued, 0);
}

}  // namespace
}  // namespace stress
