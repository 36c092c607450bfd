// Drives each of the breaker's counters all the way round, on one thread and with real atomics.
#include <gtest/gtest.h>

#include <cstdint>

#include "model/breaker_rig.hpp"

namespace model {
namespace {

constexpr std::int64_t generations = std::int64_t{1} << 26;
constexpr std::int64_t lap = std::int64_t{1} << 20;
constexpr std::int64_t turns = std::int64_t{1} << 10;
constexpr std::int64_t buckets = std::int64_t{1} << 40;

seawall::circuit_breaker_options by_count(int size, int min_calls) {
  return {.trip = seawall::failure_rate{1, seawall::last_calls{size}, min_calls}};
}

/// Its buckets last 1 ms.
seawall::circuit_breaker_options by_time(int min_calls) {
  return {.trip = seawall::failure_rate{1, 10ms, min_calls}};
}

void skip_generations(breaker_rig& breaker, std::int64_t count) {
  for (; count > 0; --count) breaker.reset();
}

TEST(GenerationWrap, EveryRuleTripsAndRecoversAcrossIt) {
  for (const auto& options : {{.trip = seawall::consecutive_failures{2}}, by_count(4, 2), by_time(2)}) {
    breaker_rig breaker(options);
    skip_generations(breaker, generations - 5);
    for (int cycle = 1; cycle <= 4; ++cycle) {
      breaker.call(failure);
      ASSERT_TRUE(breaker.holds(1, 1));
      const breaker_decision late = breaker.admit();
      breaker.call(failure);
      ASSERT_EQ(breaker.admit().retry_after, 5s);
      breaker.advance(5s);
      const breaker_decision probe = breaker.admit();
      ASSERT_FALSE(breaker.admit().admitted);
      breaker.complete(probe, success);
      breaker.complete(late, failure);
      ASSERT_TRUE(breaker.holds(0, 0));
      ASSERT_EQ(breaker.reports(circuit_state::half_open, circuit_state::closed), cycle);
    }
    EXPECT_EQ(breaker.admit().ticket.state.generation(), 7U);
  }
}

TEST(GenerationWrap, APermitCountsAgainOnlyAfterExactlyOneRound) {
  breaker_rig breaker({.trip = seawall::consecutive_failures{5}});
  const breaker_decision old = breaker.admit();
  skip_generations(breaker, generations - 2);
  breaker.call(success);
  breaker.reset();
  breaker.complete(old, failure);
  EXPECT_TRUE(breaker.holds(0, 0));
  breaker.reset();
  breaker.complete(old, failure);
  EXPECT_TRUE(breaker.holds(1, 1));
  breaker.reset();
  breaker.complete(old, failure);
  EXPECT_TRUE(breaker.holds(0, 0));
}

// Short generations never reach the later blocks, so old marks lie there for as long as a breaker flaps.
TEST(GenerationWrap, OldMarksInTheCountWindowStayDead) {
  for (std::int64_t gap = 2; gap < generations / 16; gap *= 2) {
    breaker_rig breaker(by_count(100, 20));
    breaker.call(success, 40);
    breaker.call(failure, 8);
    skip_generations(breaker, gap - 1);
    breaker.call(success);
    breaker.reset();
    breaker.call(success, 48);
    ASSERT_TRUE(breaker.holds(48, 0)) << gap << " generations later";
  }
}

// The window keeps only the low bits of the generation, and the clock stands still.
TEST(GenerationWrap, OldCallsInTheTimeWindowStayDead) {
  breaker_rig breaker(by_time(100));
  breaker.call(failure, 3);
  for (std::int64_t resets = 1; resets < 40'000; ++resets) {
    breaker.reset();
    ASSERT_TRUE(breaker.holds(0, 0)) << resets << " resets";
  }
}

TEST(GenerationWrap, AnUnusedBreakerDoesNotTripEarlyInItsLastGeneration) {
  breaker_rig breaker({.trip = seawall::consecutive_failures{5}});
  skip_generations(breaker, generations - 1);
  breaker.call(failure);
  EXPECT_EQ(breaker.state(), circuit_state::closed);
}

TEST(LapWrap, TheCountWindowIsExactAtEveryCall) {
  constexpr int size = 100;
  breaker_rig breaker(by_count(size, size));
  // A period that divides no power of two, so a mark left from an earlier round would be out of place.
  const auto fails = [](std::int64_t call) { return call >= 0 && call % 37 == 0; };
  std::int64_t failures = 0;
  for (std::int64_t call = 0; call < 3 * lap + size; ++call) {
    fails(call) ? breaker.call(failure) : breaker.quick_success();
    failures += (fails(call) ? 1 : 0) - (fails(call - size) ? 1 : 0);
    ASSERT_TRUE(breaker.holds(call < size ? call + 1 : size, failures)) << "call " << call;
  }
}

// Later failures never fall in the first one's block, so only successes can erase its mark.
TEST(LapWrap, AMarkDoesNotComeBack) {
  breaker_rig breaker(by_count(64, 64));
  breaker.call(success, 20);
  breaker.call(failure);
  breaker.call(success, 43);
  for (std::int64_t call = 64; call < 2 * lap + 128; call += 64) {
    breaker.call(failure);
    breaker.call(success, 63);
    ASSERT_TRUE(breaker.holds(64, 1)) << "call " << call;
  }
}

TEST(LapWrap, TheLargestWindowIsExactAcrossIt) {
  constexpr int size = 100'000;
  breaker_rig breaker(by_count(size, size));
  for (std::int64_t made = size / 2; made < 2 * lap + size; made += size / 2) {
    breaker.call(failure);
    breaker.call(success, size / 2 - 1);
    ASSERT_TRUE(made < size || breaker.holds(size, 2)) << made << " calls";
  }
}

TEST(TurnWrap, TheTimeWindowIsExactInEveryBucket) {
  breaker_rig breaker(by_time(100));
  breaker.call(failure);
  for (std::int64_t bucket = 1; bucket < 3 * turns; ++bucket) {
    breaker.advance(1ms);
    breaker.call(success);
    ASSERT_TRUE(bucket < 10 ? breaker.holds(bucket + 1, 1) : breaker.holds(10, 0)) << "bucket " << bucket;
  }
}

TEST(TurnWrap, NoSilenceBringsACallBack) {
  breaker_rig breaker(by_time(100));
  for (std::int64_t silence = 10; silence < 2 * turns + 20; ++silence) {
    breaker.call(failure);
    ASSERT_TRUE(breaker.holds(1, 1)) << silence << " buckets";
    breaker.advance(silence * 1ms);
    ASSERT_TRUE(breaker.holds(0, 0)) << silence << " buckets";
  }
}

TEST(TurnWrap, EachResetEmptiesTheTimeWindow) {
  breaker_rig breaker(by_time(100));
  breaker.call(failure);
  for (std::int64_t resets = 1; resets < 20 * turns; ++resets) {
    breaker.reset();
    breaker.call(success);
    ASSERT_TRUE(breaker.holds(1, 0)) << resets << " resets";
  }
}

TEST(BucketWrap, TheTimeWindowSlidesAcrossIt) {
  breaker_rig breaker(by_time(100));
  breaker.advance(buckets / 2 * 1ms);
  breaker.call(success);
  breaker.advance((buckets / 2 - 15) * 1ms);
  for (std::int64_t bucket = 1; bucket <= 30; ++bucket) {
    breaker.call(success);
    breaker.call(failure);
    const std::int64_t live = bucket < 10 ? bucket : 10;
    ASSERT_TRUE(breaker.holds(2 * live, live)) << "bucket " << bucket;
    breaker.advance(1ms);
  }
}

}  // namespace
}  // namespace model
