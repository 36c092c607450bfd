// A handle with what is code: policies, listeners, metrics, result types, coroutines and thread pools.

#include <memory>

#include "async/task.hpp"
#include "registry/fixture.hpp"
#include "support/threads.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(handles, registry_fixture);

TEST_P(handles, code_stands_outside_and_metrics_count_across_reloads) {
  const metrics counts;
  const registry watched(only({attempts(2), bulkhead_options{3}}), {.clock = clock, .metrics = counts});
  const judge by_text = [](const reply& result) {
    return result.text == "bad" ? verdict::transient() : verdict::success();
  };
  const auto policies = watched.get(builder().fallback(reply{"substitute"}).classify(by_text));
  EXPECT_EQ(ending(try_call(policies, succeeds("bad"))), "substitute");
  EXPECT_EQ(trace(),
            "attempt_failed retry_scheduled attempt_failed retry_stopped fallback_used call_succeeded");

  watched.reload(only({timeout_options{1h}, attempts(3), bulkhead_options{7}}));
  EXPECT_EQ(try_call(policies, succeeds("bad")).attempts(), 3);
  const metrics_snapshot seen = counts.snapshot();
  EXPECT_EQ(seen.value("seawall_policy_events_total", "test", "retry", "retry_scheduled"), 3);
  EXPECT_EQ(seen.value("seawall_policy_events_total", "test", "fallback", "fallback_used"), 2);
  EXPECT_EQ(seen.value("seawall_concurrency_limit", "test", "bulkhead"), 7);
}

TEST_P(handles, a_name_has_one_set_of_series_however_it_is_capitalized) {
  const metrics counts;
  const registry watched({.pipelines = {{"quotes", {bulkhead_options{3}}}}},
                         {.clock = clock, .metrics = counts});
  const any_pipeline<reply> capital = watched.get("Quotes");
  const any_pipeline<reply> small = watched.get("quotes");
  repeat(1, capital, succeeds());
  repeat(2, small, succeeds());
  watched.reload({.pipelines = {{"QUOTES", {bulkhead_options{3}}}}});
  repeat(4, capital, succeeds());

  const metrics_snapshot seen = counts.snapshot();
  for (const metric_series& one : seen.series) EXPECT_EQ(one.pipeline, "quotes");
  EXPECT_EQ(seen.latencies.size(), 2U);
  EXPECT_EQ(seen.value("seawall_calls_total", "quotes", "", "success"), 7);
  EXPECT_EQ(seen.value("seawall_concurrency_limit", "quotes", "bulkhead"), 3);
  EXPECT_EQ(capital.name(), "Quotes");
}

TEST_P(handles, a_call_outlives_its_handle_and_its_registry) {
  load({attempts(2), bulkhead_options{}});
  const script drops_all = [&](context& ctx) {
    handle.reset();
    pipelines = registry({});
    return ctx.attempt() == 1 ? fails() : succeeds();
  };
  EXPECT_EQ(ending(try_call(any_pipeline<reply>(*handle), drops_all)), "ok");
}

TEST_P(handles, a_listener_may_reload) {
  pipelines.reload(only({attempts(3)}));
  handle = pipelines.get(builder().on_event([&](const event&) { pipelines.reload(only({})); }));
  EXPECT_EQ(try_call(*handle, fails()).attempts(), 3);
  EXPECT_EQ(try_call(*handle, fails()).attempts(), 1);
}

using handle_types = unit;

TEST_F(handle_types, one_handle_serves_every_result_type_and_coroutines) {
  const registry pipelines(only({attempts(2), two_strikes}), {.clock = clock});
  const configured_pipeline<> policies = pipelines.get("test");
  EXPECT_EQ(policies.name(), "test");
  EXPECT_EQ(*policies.call([] { return std::make_unique<int>(7); }), 7);

  turnstile line;
  std::string ended;
  const auto operation = [&](context& ctx) -> task<reply> {
    co_await line.wait();
    co_return ctx.attempt() == 1 ? failing(ctx) : succeeding(ctx);
  };
  const auto caller = [&]() -> task<> {
    const outcome<reply> result = co_await co_try_call(policies, operation);
    ended = ending(result);
  };
  const task<> running = caller();
  running.start();
  pipelines.reload(only({}));
  line.let_one_through();
  clock->advance(1s);
  line.let_one_through();
  EXPECT_EQ(ended, "ok");
}

TEST_F(handle_types, work_in_a_pool_that_a_reload_has_removed_finishes_and_holds_nobody_up) {
  progress release;
  progress finished;
  const registry pipelines(only({timeout_options{1s}, thread_pool_options{1}, bulkhead_options{}}),
                           {.clock = clock});
  const configured_pipeline<> policies = pipelines.get("test", {.thread_pool = true});
  const configuration another_pool{.pipelines = {{"test", {use_shared{"pool"}}}},
                                   .shared = {{"pool", thread_pool_options{1}}}};
  const bulkhead inner = *pipelines.find<bulkhead>("test");
  const work stuck = [&](context& ctx) {
    pipelines.reload(another_pool);
    clock->advance(1s);
    release.await();
    return succeeding(ctx);
  };
  EXPECT_EQ(ending(policies.try_call(stuck)), "timed_out");
  EXPECT_FALSE(policies.submit(work([&](context& ctx) { return finished.step(), succeeding(ctx); })));
  finished.await();
  release.step();
  EXPECT_TRUE(eventually([&] { return inner.snapshot().in_use == 0; }));

  expect_config_error([&] { pipelines.reload(only({})); },
                      "pipelines.test has no thread_pool, and the code has asked for one");
}

}  // namespace
}  // namespace seawall::test
