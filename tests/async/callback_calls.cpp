// What a call in callback form can carry, and how long it keeps it.

#include "async/fixture.hpp"

namespace seawall::test {
namespace {

using callback_call = async_fixture;

/// The outcome of a call that `complete` ends after `start_call` has returned.
template <class R>
outcome<R> completed_later(const std::function<void(const completion<R>&)>& complete) {
  std::optional<completion<R>> kept;
  std::optional<outcome<R>> result;
  start_call<R>(
      pipeline_builder("test").build(), [&](context&, completion<R> done) { kept = std::move(done); },
      [&](outcome<R> given) { result.emplace(std::move(given)); });
  complete(kept.value());
  return std::move(result.value());
}

TEST_F(callback_call, gives_void) {
  EXPECT_TRUE(completed_later<void>([](const completion<void>& done) { done(); }).has_value());
}

TEST_F(callback_call, gives_a_reference) {
  int target = 0;
  EXPECT_EQ(&completed_later<int&>([&](const completion<int&>& done) { done(target); }).value(), &target);
  static_assert(!std::is_invocable_v<completion<const int&>, int>, "it would dangle");
}

TEST_F(callback_call, gives_a_move_only_value_with_no_default_constructor) {
  struct ticket {
    explicit ticket(int given) : number(std::make_unique<int>(given)) {}
    std::unique_ptr<int> number;
  };
  const auto complete = [](const completion<ticket>& done) { done(ticket(7)); };
  EXPECT_EQ(*completed_later<ticket>(complete).value().number, 7);
}

TEST_F(callback_call, takes_a_move_only_operation_and_callback) {
  int sum = 0;
  start_call<int>(
      builder().build(),
      [own = std::make_unique<int>(1)](context&, const completion<int>& done) { done(*own); },
      [&sum, own = std::make_unique<int>(2)](const outcome<int>& result) { sum = result.value() + *own; });
  EXPECT_EQ(sum, 3);
}

TEST_F(callback_call, runs_through_any_pipeline) {
  const watch call = start(any_pipeline<reply>(standard()), held);
  pending[0](bad);
  clock->advance(1s);
  pending.at(1)(good);
  EXPECT_EQ(call->state(), "ok");
}

TEST_F(callback_call, any_pipeline_refuses_a_blocking_operation_without_a_pool) {
  expect_refused([&] { return start<work>(any_pipeline<reply>(standard()), counted); },
                 "seawall: this operation would block the event loop");
  EXPECT_EQ(ran.count(), 0);
}

TEST_F(callback_call, keeps_the_state_of_more_than_eight_layers) {
  const auto five = [](const auto& outer) {
    return outer.timeout(1h)
        .retry({.max_attempts = 2, .backoff = constant(1s)})
        .bulkhead()
        .timeout(1h)
        .bulkhead();
  };
  const watch call = start(five(five(builder())).with(permits).build(), answers(bad));
  clock->advance(3s);
  ASSERT_EQ(call->state(), "failed");
  EXPECT_EQ(call->result->attempts(), 4);
  EXPECT_EQ(permits.snapshot().in_use, 0);
}

TEST_F(callback_call, keeps_a_dropped_pipeline_and_its_options_until_it_ends) {
  const auto heard = std::make_shared<int>(0);
  std::string key;
  const auto notes_key = [&](context& ctx, const completion<reply>& done) {
    key = ctx.idempotency_key();
    done(bad);
  };
  const watch call = start(standard(builder().on_event([heard](const event&) { ++*heard; })), notes_key,
                           {.idempotency_key = "a key that is too long for a short string"});
  const int heard_before = *heard;
  clock->advance(2s);
  EXPECT_EQ(call->state(), "failed");
  EXPECT_EQ(key, "a key that is too long for a short string");
  EXPECT_GT(*heard, heard_before);
  EXPECT_EQ(heard.use_count(), 1);
}

TEST_F(callback_call, lets_go_of_its_operation_callback_and_result_though_a_completion_lives) {
  const auto in_operation = std::make_shared<int>();
  const auto in_callback = std::make_shared<int>();
  const auto in_result = std::make_shared<int>();
  start_call<reply>(
      standard(), [this, in_operation](context& ctx, const completion<reply>& done) { held(ctx, done); },
      [in_callback](const outcome<reply>&) {});
  EXPECT_EQ(in_operation.use_count(), 2);
  EXPECT_EQ(in_callback.use_count(), 2);
  pending[0](reply{.text = "ok", .connection = in_result});
  EXPECT_EQ(in_operation.use_count(), 1);
  EXPECT_EQ(in_callback.use_count(), 1);
  EXPECT_EQ(in_result.use_count(), 1);
}

// Or the clock would own the call, and the call the clock. The task is never run, and goes with the clock.
TEST_F(callback_call, is_not_kept_by_a_task_that_is_still_to_run) {
  const auto in_pipeline = std::make_shared<int>();
  const watch call = start(standard(builder().on_event([in_pipeline](const event&) {})), held, stoppable());
  stop.request_stop();
  pending.clear();
  EXPECT_EQ(call->state(), "cancelled");
  EXPECT_EQ(in_pipeline.use_count(), 1);
  EXPECT_EQ(clock->pending_timers(), 0U);
}

TEST_F(callback_call, has_freed_its_permit_when_its_callback_starts_another) {
  const auto policies = standard();
  watch second;
  const std::function<void(outcome<reply>)> done = [&](const outcome<reply>&) {
    second = start(policies, answers(good));
  };
  start_call<reply>(policies, held, done);
  pending[0](good);
  EXPECT_EQ(second->state(), "ok");
}

}  // namespace
}  // namespace seawall::test
