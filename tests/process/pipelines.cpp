// `invoke` under a fallback, a retry, a breaker and a timeout.
#include "process/fixture.hpp"

namespace seawall::test {
namespace {

struct process_pipelines : process_test {
  /// Each attempt sends the next request, or the last one again.
  outcome<std::string> call(const process_pool& pool, const std::vector<std::string>& requests,
                            const call_options& options = {}) const {
    const auto attempt = [&](context& ctx) {
      return pool.invoke(ctx,
                         requests[std::min(static_cast<std::size_t>(ctx.attempt()), requests.size()) - 1]);
    };
    return policies.try_call(attempt, options);
  }

  circuit_breaker breaker{{.trip = consecutive_failures{3}, .open_for = 10h}, clock};
  any_pipeline<std::string> policies = pipeline_builder("composed")
                                           .clock(clock)
                                           .fallback([](const outcome<std::string>& failed) {
                                             const std::optional<rejection> why = failed.rejection();
                                             return std::string(why ? to_string(why->code) : "failed");
                                           })
                                           .retry({.backoff = constant(0s)})
                                           .with(breaker)
                                           .timeout(1min)
                                           .build();
};

TEST_F(process_pipelines, crashes_are_retried_if_that_is_safe_and_open_the_breaker) {
  const process_pool pool(one_worker());
  EXPECT_EQ(call(pool, {"exit 1", crash_by(SIGBUS), "echo third"}).value(), "third");

  const outcome<std::string> payment = call(pool, {"exit 1"}, {.idempotent = false});
  EXPECT_EQ(payment.value(), "failed");
  EXPECT_EQ(payment.why_stopped(), stop_reason::not_idempotent);
  EXPECT_TRUE(payment.maybe_applied());

  EXPECT_EQ(call(pool, {"throw again"}).value(), "circuit_open");
}

TEST_F(process_pipelines, a_hang_is_retried_on_a_new_worker) {
  const process_pool pool(one_worker());
  const pid_t id = id_from(pool);
  const std::jthread other = in_thread([&] {
    EXPECT_TRUE(spins(id));
    clock->advance(1min);
  });
  EXPECT_EQ(call(pool, {"spin", "echo second"}).value(), "second");
}

TEST_F(process_pipelines, a_failed_start_is_retried_after_its_backoff_even_if_not_idempotent) {
  const process_pool pool({.command = {"/no/such/worker"}, .restart_backoff = exponential(1s, 1min)});
  const outcome<std::string> result = call(pool, {"id"}, {.idempotent = false});
  EXPECT_EQ(result.attempts(), 3);
  EXPECT_FALSE(result.maybe_applied());
  EXPECT_EQ(clock->now(), time_point(3s));
  EXPECT_EQ(breaker.state(), circuit_state::open);
}

TEST_F(process_pipelines, a_refusal_is_neither_retried_nor_counted) {
  const process_pool pool(one_worker());
  hang(pool, [&](pid_t id) {
    for (int count = 0; count < 5; ++count) {
      const outcome<std::string> result = call(pool, {"id"});
      EXPECT_EQ(result.value(), "bulkhead_full");
      EXPECT_EQ(result.attempts(), 1);
      EXPECT_FALSE(result.maybe_applied());
    }
    ::kill(id, SIGKILL);
  });
  EXPECT_EQ(breaker.state(), circuit_state::closed);
}

TEST_F(process_pipelines, an_attempt_that_sent_any_request_may_have_taken_effect) {
  const process_pool pool(one_worker());
  const process_pool missing({.command = {"/no/such/worker"}, .restart_backoff = constant(0s)});
  const auto sent_first = [&](context& ctx) {
    pool.invoke(ctx, "id");
    return missing.invoke(ctx, "id");
  };
  EXPECT_EQ(policies.try_call(sent_first, {.idempotent = false}).why_stopped(), stop_reason::not_idempotent);
  const auto sent_second = [&](context& ctx) {
    EXPECT_THROW(missing.invoke(ctx, "id"), process_error);
    return pool.invoke(ctx, "exit 1");
  };
  EXPECT_EQ(policies.try_call(sent_second, {.idempotent = false}).why_stopped(), stop_reason::not_idempotent);
}

TEST_F(process_pipelines, a_request_that_is_too_large_has_had_no_effect) {
  process_pool_options options = one_worker();
  options.max_message_bytes = 4;
  const outcome<std::string> result = call(process_pool(options), {"echo too long"}, {.idempotent = false});
  EXPECT_EQ(result.verdict().kind(), verdict_kind::ignored);
  EXPECT_FALSE(result.maybe_applied());
}

TEST_F(process_pipelines, a_request_that_has_gone_takes_back_any_report_of_no_effect) {
  const process_pool pool(one_worker());
  const auto reports_first = [&](context& ctx) {
    ctx.report(verdict::again());
    return pool.invoke(ctx, "exit 1");
  };
  EXPECT_EQ(policies.try_call(reports_first, {.idempotent = false}).why_stopped(),
            stop_reason::not_idempotent);
}

}  // namespace
}  // namespace seawall::test
