// The semaphore bulkhead: its limit, its queue's waits, and that every permit comes back.

#include <cstddef>
#include <functional>

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

class bulkhead_fixture : public behaviour {
 protected:
  void use(const bulkhead_options& options) {
    limit = bulkhead(options);
    limited = builder().with(limit).build();
    restart();
  }

  void expect_idle() const {
    EXPECT_EQ(limit.snapshot().in_use, 0);
    EXPECT_EQ(limit.snapshot().queued, 0);
    EXPECT_EQ(clock->pending_timers(), 0U);
  }

  bulkhead limit{{.max_concurrent = 1, .max_queued = 1}};
  pipeline<bulkhead> limited = builder().with(limit).build();
};

SEAWALL_BEHAVIOUR_SUITE(bulkheads, bulkhead_fixture);

TEST_P(bulkheads, admits_max_concurrent_and_by_default_rejects_the_next_at_once) {
  for (const int capacity : {1, 2, 32, 100}) {
    use({.max_concurrent = capacity});
    std::function<step(context&)> calls_again = [&](context&) {
      return succeeds(ending(try_call(limited, calls_again)).c_str());
    };
    EXPECT_EQ(ending(try_call(limited, calls_again)), "bulkhead_full");
    EXPECT_EQ(starts, times(static_cast<std::size_t>(capacity), 0s));
    EXPECT_EQ(now(), 0s);
    expect_idle();
  }
}

TEST_P(bulkheads, every_ending_returns_the_permit) {
  for (const verdict means : {verdict::success(), verdict::transient(), verdict::not_sent(),
                              verdict::permanent(), verdict::ignored()}) {
    EXPECT_EQ(try_call(limited, fails(means)).verdict(), means);
  }
  EXPECT_EQ(ending(try_call(limited, fails().after(2s), {.stop = cancelled_after(1s)})), "cancelled");
  EXPECT_EQ(ending(try_call(limited, fails().after(2s), {.deadline = at(now() + 1s)})), "timed_out");
#ifdef __cpp_exceptions
  EXPECT_EQ(ending(try_call(limited, throws("boom"))), "threw boom");
#endif
  expect_idle();
}

TEST_P(bulkheads, a_waiter_that_gave_up_does_not_swallow_the_next_permit) {
  for (const duration unit : times{50ms, 1ns, 1h}) {
    use({.max_concurrent = 1, .max_queued = 5, .max_wait = 2 * unit});
    held_call holder = hold(limited);
    clock->call_after(4 * unit, [&] { holder.finish(); });
    EXPECT_EQ(ending(try_call(limited, succeeds())), "bulkhead_full");
    EXPECT_EQ(now(), 2 * unit);
    advance_to(3 * unit);
    EXPECT_EQ(ending(try_call(limited, succeeds())), "ok");
    EXPECT_EQ(starts, (times{0s, 4 * unit}));
    expect_idle();
  }
}

TEST_P(bulkheads, a_full_queue_rejects_at_once) {
  use({.max_concurrent = 1, .max_queued = 1, .max_wait = 10s});
  held_call holder = hold(limited);
  clock->call_after(1s, [&] {
    EXPECT_EQ(limit.snapshot().queued, 1);
    EXPECT_EQ(ending(try_call(limited, succeeds())), "bulkhead_full");
    holder.finish();
  });
  EXPECT_EQ(ending(try_call(limited, succeeds())), "ok");
  EXPECT_EQ(now(), 1s);
  EXPECT_EQ(count_of(event_kind::queued), 1);
}

TEST_P(bulkheads, nothing_waits_without_both_a_queue_and_time_to_wait) {
  for (const bulkhead_options& options : {bulkhead_options{1, 0, 5s}, {1, 5, 0s}}) {
    use(options);
    const held_call holder = hold(limited);
    EXPECT_EQ(ending(try_call(limited, succeeds())), "bulkhead_full");
    EXPECT_EQ(now(), 0s);
  }
}

TEST_P(bulkheads, the_tightest_deadline_ends_a_wait) {
  use({.max_concurrent = 1, .max_queued = 1, .max_wait = 10s});
  held_call holder = hold(limited);
  const auto timed = builder().timeout(3s).with(limit).build();
  const auto result = try_call(timed, succeeds());
  EXPECT_EQ(ending(result), "timed_out");
  EXPECT_FALSE(result.maybe_applied());
  EXPECT_EQ(now(), 3s);
  EXPECT_EQ(ending(try_call(timed, succeeds(), {.deadline = at(4s)})), "timed_out");
  EXPECT_EQ(now(), 4s);
  EXPECT_EQ(count_of(event_kind::timed_out), 2);
  holder.finish();
  expect_idle();
}

TEST_P(bulkheads, cancellation_ends_an_endless_wait) {
  held_call holder = hold(limited);
  EXPECT_EQ(ending(try_call(limited, succeeds(), {.stop = cancelled_after(1h)})), "cancelled");
  EXPECT_EQ(now(), 1h);
  holder.finish();
  expect_idle();
}

TEST_P(bulkheads, a_waiter_cancelled_as_it_is_granted_passes_the_permit_back) {
  held_call holder = hold(limited);
  std::stop_source source = new_stop_source();
  clock->call_after(1s, [&] {
    source.request_stop();
    holder.finish();
  });
  EXPECT_EQ(ending(try_call(limited, succeeds(), {.stop = source.get_token()})), "cancelled");
  expect_idle();
}

TEST_P(bulkheads, time_in_the_queue_comes_out_of_an_outer_timeout_only) {
  times remaining;
  const script looks = [&](context& ctx) {
    remaining.push_back(ctx.remaining());
    return succeeds();
  };
  for (const bool outer : {true, false}) {
    held_call holder = hold(limited);
    clock->call_after(2s, [&] { holder.finish(); });
    EXPECT_TRUE(outer ? try_call(builder().timeout(5s).with(limit).build(), looks).ok()
                      : try_call(builder().with(limit).timeout(5s).build(), looks).ok());
  }
  EXPECT_EQ(remaining, (times{3s, 5s}));
}

TEST_P(bulkheads, a_retry_outside_holds_no_permit_while_it_backs_off) {
  int in_use = -1;
  clock->call_after(500ms, [&] { in_use = limit.snapshot().in_use; });
  EXPECT_EQ(try_call(builder().retry({.backoff = constant(1s)}).with(limit).build(), fails()).attempts(), 3);
  EXPECT_EQ(in_use, 0);
}

TEST_P(bulkheads, a_listener_that_hears_of_the_wait_may_free_the_permit) {
  held_call holder = hold(limited);
  const auto listener = [&](const event& told) {
    if (told.kind == event_kind::queued && limit.snapshot().queued == 1) holder.finish();
  };
  EXPECT_EQ(ending(try_call(builder().on_event(listener).with(limit).build(), succeeds())), "ok");
  expect_idle();
}

}  // namespace
}  // namespace seawall::test
