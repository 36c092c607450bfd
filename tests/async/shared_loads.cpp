// Concurrent calls for one key of a cache share one load.

#include <vector>

#include "async/fixture.hpp"

namespace seawall::test {
namespace {

class shared_loads : public async_fixture {
 protected:
  ~shared_loads() override { EXPECT_EQ(values.snapshot().loads, 0); }

  std::vector<watch> followers(int count, const call_options& options = {.cache_key = "k"}) {
    std::vector<watch> made;
    made.reserve(static_cast<std::size_t>(count));
    for (int index = 0; index < count; ++index) made.push_back(start(cached, held, options));
    return made;
  }

  void complete(const reply& given) {
    pending.front()(given);
    pending.pop_front();
    settle();
  }

  const cache<reply> values{{.max_entries = 2}, clock};
  const pipeline<cache<reply>> cached = builder().with(values).build();
  const call_options keyed{.cache_key = "k"};
};

TEST_F(shared_loads, followers_get_the_loaders_value_without_an_attempt) {
  const watch loader = start(cached, held, keyed);
  const auto others = followers(4);
  EXPECT_EQ(pending.size(), 1U);
  complete(good);
  EXPECT_FALSE(loader->result->from_cache());
  for (const watch& call : others) {
    ASSERT_EQ(call->state(), "ok");
    EXPECT_TRUE(call->result->from_cache());
    EXPECT_EQ(call->result->attempts(), 0);
  }
}

TEST_F(shared_loads, a_failed_load_fails_them_all_and_the_next_call_loads_afresh) {
  const auto calls = followers(5);
  complete(bad);
  for (const watch& call : calls) EXPECT_EQ(call->state(), "failed");
#ifdef __cpp_exceptions
  const auto again = followers(5);
  pending.front().fail(throws("down").thrown);
  settle();
  for (const watch& call : again) EXPECT_EQ(call->state(), "threw down");
#endif
  EXPECT_FALSE(start(cached, answers(good), keyed)->result->from_cache());
}

TEST_F(shared_loads, when_only_the_loader_gives_up_the_followers_still_get_a_value) {
  const watch cancelled = start(cached, held, {.stop = stop.get_token(), .cache_key = "k"});
  const watch hurried = start(cached, held, {.deadline = time_point(1s), .cache_key = "k"});
  const auto others = followers(3);
  stop.request_stop();
  complete(bad);
  EXPECT_EQ(cancelled->state(), "cancelled");
  clock->advance(1s);
  complete(bad);
  EXPECT_EQ(hurried->state(), "timed_out");
  EXPECT_EQ(pending.size(), 1U);
  complete(good);
  for (const watch& call : others) EXPECT_EQ(call->state(), "ok");
}

TEST_F(shared_loads, a_follower_leaves_at_its_own_deadline_or_cancellation) {
  const watch loader = start(cached, held, keyed);
  const watch hurried = start(cached, held, {.deadline = time_point(1s), .cache_key = "k"});
  const watch cancelled = start(cached, held, {.stop = stop.get_token(), .cache_key = "k"});
  stop.request_stop();
  clock->advance(1s);
  EXPECT_EQ(hurried->state(), "timed_out");
  EXPECT_FALSE(hurried->result->maybe_applied());
  EXPECT_EQ(cancelled->state(), "cancelled");
  complete(good);
  EXPECT_EQ(loader->state(), "ok");
}

TEST_F(shared_loads, followers_of_a_failed_load_get_the_stale_value) {
  start(cached, answers(good), keyed);
  clock->advance(1h);
  const auto calls = followers(3);
  complete(bad);
  for (const watch& call : calls) EXPECT_TRUE(call->state() == "ok" && call->result->stale());
}

TEST_F(shared_loads, a_call_after_an_invalidation_does_not_join_the_old_load) {
  const auto before = followers(2);
  values.invalidate("k");
  const watch after = start(cached, held, keyed);
  pending.back()(reply{"new"});
  complete(reply{"old"});
  EXPECT_EQ(before[1]->state(), "old");
  EXPECT_EQ(after->state(), "new");
  EXPECT_EQ(start(cached, held, keyed)->state(), "new");
}

TEST_F(shared_loads, with_every_entry_loading_another_key_goes_past_the_cache) {
  const watch first = start(cached, held, {.cache_key = "a"});
  const watch second = start(cached, held, {.cache_key = "b"});
  EXPECT_EQ(start(cached, answers(good), keyed)->state(), "ok");
  EXPECT_EQ(values.snapshot().values, 0);
  complete(good);
  complete(good);
  EXPECT_EQ(values.snapshot().values, 2);
}

TEST_F(shared_loads, a_blocking_call_follows_an_async_load) {
  const watch loader = start(cached, held, keyed);
  const auto completer = in_thread([&] {
    EXPECT_TRUE(clock->await_waiters(1));
    pending.front()(good);
  });
  EXPECT_EQ(ending(cached.try_call(failing, keyed)), "ok");
}

TEST_F(shared_loads, a_blocking_load_that_asks_for_its_own_key_does_not_wait_for_itself) {
  const work reenters = [&](context&) { return cached.call(succeeding, keyed); };
  EXPECT_EQ(ending(cached.try_call(reenters, keyed)), "ok");
}

TEST_F(shared_loads, threads_that_read_evict_and_invalidate_never_get_another_keys_value) {
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    callers.push_back(in_thread([&, thread] {
      for (int round = 0; round < 2000; ++round) {
        const std::string key = std::to_string((round * 7 + thread) / 3 % 5);
        EXPECT_EQ(ending(cached.try_call(work([&](context&) { return reply{key}; }), {.cache_key = key})),
                  key);
        if (round % 16 == thread) round % 3 == 0 ? values.clear() : values.invalidate(key);
      }
    }));
  }
  callers.clear();
  values.clear();
  EXPECT_EQ(values.snapshot().values, 0);
}

TEST_F(shared_loads, one_ignored_may_be_the_loaders_mistake_and_a_second_answers_all) {
  int misses = 0;
  const auto counting =
      builder()
          .with(values)
          .on_event([&](const event& told) { misses += told.kind == event_kind::cache_miss ? 1 : 0; })
          .build();
  std::vector<watch> calls(100);
  for (watch& call : calls) call = start(counting, held, keyed);
  complete({"forbidden", verdict::ignored()});
  complete({"gone", verdict::ignored()});
  EXPECT_TRUE(pending.empty());
  for (const watch& call : calls) EXPECT_EQ(call->state(), call == calls[0] ? "forbidden" : "gone");
  EXPECT_EQ(misses, 100);
}

TEST_F(shared_loads, so_does_a_second_ignored_that_is_not_final) {
  const reply aborted{"aborted", detail::amended(verdict::ignored(), detail::fact::not_final)};
  const auto calls = followers(5);
  complete(aborted);
  complete(aborted);
  EXPECT_TRUE(pending.empty());
  for (const watch& call : calls) EXPECT_EQ(call->state(), "aborted");
}

TEST_F(shared_loads, a_loader_whose_client_gives_up_just_before_its_deadline_fails_alone) {
  const watch hurried = start(cached, held, {.deadline = time_point(100ms), .cache_key = "k"});
  const auto others = followers(2);
  clock->advance(99ms);
  complete(bad);
  complete(good);
  EXPECT_EQ(hurried->state(), "failed");
  for (const watch& call : others) EXPECT_EQ(call->state(), "ok");
}

TEST_F(shared_loads, a_refusal_answers_only_callers_of_the_same_key_and_no_higher_priority) {
  const watch loader = start(cached, held, {.key = "a", .cache_key = "k"});
  const watch alike = start(cached, held, {.priority = priority::low, .key = "a", .cache_key = "k"});
  const watch urgent = start(cached, held, {.priority = priority::high, .key = "a", .cache_key = "k"});
  const watch other = start(cached, held, {.key = "b", .cache_key = "k"});
  complete({"refused", detail::stopped_here(verdict::not_sent())});
  complete(good);
  EXPECT_EQ(alike->state() + ' ' + urgent->state() + ' ' + other->state(), "refused ok ok");
}

TEST_F(shared_loads, a_load_that_asks_for_its_own_key_does_not_wait_for_itself) {
  watch inner;
  const callback_work asks_again = [&](context& ctx, const completion<reply>& done) {
    inner = start(cached, answers(good), {.parent = &ctx, .cache_key = "k"});
    EXPECT_EQ(inner->state(), "ok");
    done(good);
  };
  EXPECT_EQ(start(cached, asks_again, keyed)->state(), "ok");
}

}  // namespace
}  // namespace seawall::test
