// Hedges, caches and the policies made of others: their options, and their part in a thread pool's call.

#include <string>

#include "support/unit.hpp"

namespace seawall::test {
namespace {

using composites = unit;

TEST_F(composites, refuse_bad_options) {
  expect_raises([] { (void)hedge({.max_attempts = 9}); },
                "seawall: hedge.max_attempts is 9; allowed: 1 to 8");
  expect_raises([] { (void)hedge({.delay = -1s}); }, "seawall: hedge.delay is -1s; allowed: 0s or more");
  expect_raises([] { (void)hedge({.percentile = 95}); },
                "seawall: hedge.percentile is 95; allowed: 0.5 to 0.99999");
  expect_raises([] { (void)cache<int>({.max_entries = 0}); },
                "seawall: cache.max_entries is 0; allowed: 1 to 1000000");
  expect_raises([] { (void)cache<int>({.ttl = -1s}); }, "seawall: cache.ttl is -1s; allowed: 0s or more");
  expect_raises([] { (void)cache<int>({.stale_for = -1s}); },
                "seawall: cache.stale_for is -1s; allowed: 0s or more");
  expect_raises([] { (void)failover({.endpoints = 256}); },
                "seawall: failover.endpoints is 256; allowed: 1 to 255");
  expect_raises([] { (void)failover().breaker(2); }, "seawall: failover.endpoint is 2; allowed: 0 to 1");
  expect_raises([] { (void)per_key<bulkhead>({}, {.max_keys = 0}); },
                "seawall: per_key.max_keys is 0; allowed: 1 to 1000000");
  expect_raises([] { (void)per_key<bulkhead>(bulkhead_options{.max_concurrent = 0}); },
                "seawall: bulkhead.max_concurrent is 0; allowed: 1 or more");
}

TEST_F(composites, the_standard_pipeline_refuses_what_cannot_work_together) {
  expect_raises([&] { (void)builder().standard({.timeout = 2s, .attempt_timeout = 3s}); },
                "seawall: standard.attempt_timeout is 3s; allowed: at most standard.timeout (2s), or it "
                "could never fire");
  expect_raises([&] { (void)builder().standard({.circuit_breaker = {.probe_timeout = 1s}}); },
                "seawall: standard.circuit_breaker.probe_timeout is 1s; allowed: at least "
                "standard.attempt_timeout (10s), "
                "or a probe that is still in time would fail");
  expect_raises(
      [&] { (void)builder().standard({.circuit_breaker = {.slow = slow_calls{.slower_than = 30s}}}); },
      "seawall: standard.circuit_breaker.slow.slower_than is 30s; allowed: below standard.timeout (30s), "
      "or no call could be slow and still in time");
}

TEST_F(composites, the_key_and_the_endpoint_reach_work_in_a_pool) {
  const work tells = [](context& ctx) {
    return reply{std::string(ctx.key()), ctx.endpoint() == 1 ? verdict::success() : verdict::transient()};
  };
  const auto result = builder().failover().thread_pool().build().try_call(tells, {.key = "host"});
  EXPECT_EQ(ending(result), "host");
  EXPECT_TRUE(result.ok());
}

TEST_F(composites, a_cached_false_is_a_hit) {
  const auto cached = builder().cache<bool>().build();
  EXPECT_FALSE(cached.call([] { return false; }, {.cache_key = "k"}));
  EXPECT_FALSE(cached.call([] { return true; }, {.cache_key = "k"}));
}

#ifdef __cpp_exceptions
struct fragile {
  explicit fragile(const bool* flag) : breaks(flag) {}
  fragile(fragile&&) = default;
  fragile(const fragile& other) : breaks(other.breaks) {
    if (*breaks) throw std::runtime_error("no copy");
  }

  const bool* breaks;
};

TEST_F(composites, a_value_whose_copy_throws_harms_neither_its_loader_nor_the_cache) {
  bool breaks = true;
  const auto cached = builder().cache<fragile>().build();
  const auto get = [&] { return cached.try_call([&] { return fragile(&breaks); }, {.cache_key = "k"}); };
  EXPECT_TRUE(get().ok());
  breaks = false;
  EXPECT_FALSE(get().from_cache());
  breaks = true;
  EXPECT_EQ(text_of(get().exception()), "no copy");
  breaks = false;
  EXPECT_TRUE(get().from_cache());
}
#endif

}  // namespace
}  // namespace seawall::test
