// The unit fixture, with a pool of one thread and work that occupies it.
#pragma once

#include <gtest/gtest.h>

#include "support/threads.hpp"
#include "support/unit.hpp"

namespace seawall::test {

class pool_fixture : public unit {
 protected:
  // The pool's work uses the other members, so it must end first.
  ~pool_fixture() override {
    release.step();
    pool.shutdown();
  }

  /// Work that moves the clock on by `length`, and then ignores its stop token until `release` steps.
  work stuck_after(duration length) {
    return [this, length](context& ctx) {
      started.step();
      clock->advance(length);
      release.await();
      return failing(ctx);
    };
  }

  void occupy_pool() {
    ASSERT_FALSE(builder().with(pool).build().submit(stuck_after(0s)));
    started.await();
  }

  progress started;
  progress release;
  progress ran;
  const work counted = [this](context& ctx) { return ran.step(), succeeding(ctx); };
  const thread_pool pool{{.threads = 1, .max_queued = 2}};
};

}  // namespace seawall::test
