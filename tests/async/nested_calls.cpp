// A call with a `parent`, for every form of call inside every form.

#include <list>
#include <tuple>

#include "async/fixture.hpp"

namespace seawall::test {
namespace {

enum class form { blocking, callback, coroutine };

/// An attempt and a call's end, in terms that all the forms can act out.
using answer = std::function<void(const reply&)>;
using any_attempt = std::function<void(context&, const answer&)>;
using any_end = std::function<void(outcome<reply>)>;

task<reply> await_answer(any_attempt attempt, context& ctx) {
  turnstile answered;
  std::optional<reply> got;
  const answer give = [&](const reply& given) {
    got = given;
    if (answered.waiting() != 0) answered.let_one_through();
  };
  attempt(ctx, give);
  if (!got) co_await answered.wait();
  co_return *got;
}

task<> await_end(call_awaitable<reply, outcome<reply>> call, any_end done) {
  done(co_await call);
}

class nested : public async_fixture, public ::testing::WithParamInterface<std::tuple<form, form>> {
 protected:
  /// Each of the parent's attempts makes a child call of `leaf`, and ends as that does.
  watch run(const any_attempt& leaf, const call_options& options = {}) {
    const any_attempt makes_child = [&](context& ctx, const answer& give) {
      call(std::get<1>(GetParam()), 1h, leaf, {.parent = &ctx},
           [give](const outcome<reply>& inner) { give(passing_on(inner).returns); });
    };
    auto parent = std::make_shared<watched_call>();
    call(std::get<0>(GetParam()), 1min, makes_child, options, recorded_in(parent));
    while (clock->step()) {
    }
    return parent;
  }

  void call(form kind, duration limit, const any_attempt& attempt, const call_options& options,
            const any_end& done) {
    const auto policies = builder().timeout(limit).retry({.backoff = constant(1s)}).build();
    if (kind == form::callback) {
      const callback_work operation = [attempt](context& ctx, const completion<reply>& end) {
        attempt(ctx, end);
      };
      start_call<reply>(policies, operation, done, options);
    } else if (kind == form::coroutine) {
      const coroutine_work operation = [attempt](context& ctx) { return await_answer(attempt, ctx); };
      callers_.emplace_back(await_end(co_try_call(policies, operation, options), done)).start();
    } else {
      const work operation = [&](context& ctx) { return block_for_answer(attempt, ctx); };
      done(policies.try_call(operation, options));
    }
  }

  static any_end recorded_in(const watch& seen) {
    return [seen](outcome<reply> got) { seen->end(std::move(got)); };
  }

  const any_attempt fails_at_once = [this](context&, const answer& give) { ran.step(), give(bad); };

  const any_attempt fails_when_stopped = [this](context& ctx, const answer& give) {
    ran.step();
    guards_.emplace_back(ctx.stop_token(), [this, give] { clock->call_after(0s, [give] { give(bad); }); });
  };

 private:
  reply block_for_answer(const any_attempt& attempt, context& ctx) {
    std::optional<reply> got;
    attempt(ctx, [&](const reply& given) { got = given; });
    while (!got && clock->step()) {
    }
    return got.value_or(reply{"no answer"});
  }

  std::list<std::stop_callback<std::function<void()>>> guards_;
  std::list<task<>> callers_;
};

TEST_P(nested, the_child_is_stopped_at_the_parents_deadline) {
  EXPECT_EQ(run(fails_when_stopped)->state(), "timed_out");
  EXPECT_EQ(now(), 1min);
  EXPECT_EQ(ran.count(), 1);
}

TEST_P(nested, the_childs_attempt_is_stopped_when_the_parent_is_cancelled) {
  clock->call_after(5s, [&] { stop.request_stop(); });
  EXPECT_EQ(run(fails_when_stopped, stoppable())->state(), "cancelled");
  EXPECT_EQ(now(), 5s);
}

TEST_P(nested, the_childs_backoff_ends_when_the_parent_is_cancelled) {
  clock->call_after(500ms, [&] { stop.request_stop(); });
  EXPECT_EQ(run(fails_at_once, stoppable())->state(), "cancelled");
  EXPECT_EQ(now(), 500ms);
  EXPECT_EQ(ran.count(), 1);
}

TEST_P(nested, three_layers_of_three_attempts_make_three) {
  const watch parent = run([&](context& ctx, const answer& give) {
    call(std::get<0>(GetParam()), 1h, fails_at_once, {.parent = &ctx},
         [give](const outcome<reply>& inner) { give(passing_on(inner).returns); });
  });
  ASSERT_EQ(parent->state(), "failed");
  EXPECT_EQ(parent->result->why_stopped(), stop_reason::nested_retries);
  EXPECT_EQ(ran.count(), 3);
}

const auto every_form = ::testing::Values(form::blocking, form::callback, form::coroutine);
INSTANTIATE_TEST_SUITE_P(forms, nested, ::testing::Combine(every_form, every_form));

class outliving_child : public nested {
 protected:
  /// The parent has ended by the time that this returns.
  watch leave_behind(const any_attempt& leaf) {
    auto child = std::make_shared<watched_call>();
    const auto parent = std::make_shared<watched_call>();
    const any_attempt leaves_child = [&](context& ctx, const answer& give) {
      call(std::get<1>(GetParam()), 1h, leaf, {.parent = &ctx}, recorded_in(child));
      give(good);
    };
    call(std::get<0>(GetParam()), 1min, leaves_child, stoppable(), recorded_in(parent));
    EXPECT_EQ(parent->state(), "ok");
    EXPECT_EQ(child->state(), "in flight");
    return child;
  }
};

TEST_P(outliving_child, goes_on_retrying) {
  const watch child = leave_behind(fails_at_once);
  clock->advance(2s);
  EXPECT_EQ(child->state(), "failed");
  EXPECT_EQ(ran.count(), 3);
}

TEST_P(outliving_child, keeps_the_parents_deadline) {
  const watch child = leave_behind(fails_when_stopped);
  clock->advance(1min);
  EXPECT_EQ(child->state(), "timed_out");
}

TEST_P(outliving_child, still_hears_the_parents_stop_token) {
  const watch child = leave_behind(fails_when_stopped);
  stop.request_stop();
  settle();
  EXPECT_EQ(child->state(), "cancelled");
}

INSTANTIATE_TEST_SUITE_P(forms, outliving_child,
                         ::testing::Combine(every_form, ::testing::Values(form::callback, form::coroutine)));

using left_running = async_fixture;

TEST_F(left_running, a_descendant_may_yet_write_so_the_call_may_have_taken_effect) {
  const auto policies = builder().build();
  const reply unsent{"unsent", verdict::not_sent()};
  for (const bool is_over : {false, true}) {
    const work middle = [&](context& ctx) {
      return start(policies, is_over ? answers(good) : held, {.parent = &ctx}), good;
    };
    const work top = [&](context& ctx) { return policies.call(middle, {.parent = &ctx}), unsent; };
    EXPECT_EQ(policies.try_call(top).maybe_applied(), !is_over);
  }
  pending.clear();
}

}  // namespace
}  // namespace seawall::test
