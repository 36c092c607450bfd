// A forked child has its parent's objects, and none of their threads.
#include <sys/wait.h>
#include <unistd.h>

#include <optional>

#include <seawall/health_check.hpp>

#include "scenario.hpp"

namespace seawall::test {
namespace {

/// The child then destroys its statics.
bool passes_in_child(const std::function<void()>& body) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    body();
    exit_now();
  }
  int status = 0;
  return ::waitpid(child, &status, 0) == child && status == 0;
}

SCENARIO(fork_with_pool) {
  static const thread_pool pool({.threads = 2});
  static const pooled policies = with_pool(pool);
  pool.reconfigure({.threads = 1, .max_queued = 3});
  progress started;
  progress released;
  int runs = 0;
  REQUIRE(!policies.submit(job([&](context&) { return started.step(), released.await(), 0; })));
  started.await();
  REQUIRE(!policies.submit(job([&](context&) { return ++runs; })));

  REQUIRE(passes_in_child([] {}));
  REQUIRE(passes_in_child([&] {
    const thread_pool_snapshot seen = pool.snapshot();
    REQUIRE(seen.in_use == 0 && seen.queued == 0 && seen.threads == 1 && seen.max_queued == 3);
    REQUIRE(policies.call(job(seven)) == 7);
    REQUIRE(runs == 0);  // the parent's queued work is not done twice
    REQUIRE(passes_in_child([] { REQUIRE(policies.call(job(seven)) == 7); }));
  }));
  REQUIRE(passes_in_child([] {
    pool.shutdown();
    REQUIRE(policies.submit(job(seven)) == rejection{errc::shut_down});
  }));

  released.step();
  pool.shutdown();
  REQUIRE(runs == 1);
  REQUIRE(passes_in_child([] { REQUIRE(policies.submit(job(seven)) == rejection{errc::shut_down}); }));
}

SCENARIO(fork_with_orphaned_pool) {
  static progress steps;
  static std::optional<pooled> owner = with_pool();
  const job drops_its_pool = [](context&) {
    steps.await(1);
    owner.reset();
    steps.step();
    return 0;
  };
  REQUIRE(!owner->submit(drops_its_pool));
  steps.step();
  steps.await(2);
  REQUIRE(passes_in_child([] {}));
}

SCENARIO(fork_with_health_check) {
  static const circuit_breaker breaker({.open_for = 0s});
  const job fails = [](context& ctx) { return ctx.report(verdict::transient()), 0; };
  static const health_check check(breaker, fails, {.interval = 1ms, .failures_to_open = 1});
  REQUIRE(eventually([] { return breaker.snapshot().unhealthy; }));

  for (int round = 0; round < 20; ++round) {
    REQUIRE(passes_in_child([] {
      REQUIRE(!check.snapshot().healthy);
      REQUIRE(!breaker.try_acquire());
      breaker.try_acquire().complete(verdict::success());
      REQUIRE(breaker.state() == circuit_state::closed);
    }));
  }
  REQUIRE(!breaker.try_acquire() && breaker.snapshot().unhealthy);

  REQUIRE(passes_in_child([] {
    const health_check own(breaker, job(seven), {.interval = 1ms, .timeout = 1min});
    REQUIRE(eventually([] { return breaker.state() == circuit_state::closed; }));
  }));
}

}  // namespace
}  // namespace seawall::test
