// A user's gate, listener, classifier and backoff: each may re-enter or throw, and no permit leaks.

#include <functional>
#include <optional>

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

/// Writes down what it is asked and told. Its permits are move-only.
struct logging_gate {
  using permit = std::unique_ptr<int>;

  admission<permit> acquire(const context& /*ctx*/) {
    if (on_acquire) on_acquire();
    if (refusal) return *refusal;
    return std::make_unique<int>(++issued);
  }

  void complete(permit held, verdict result, const context& /*ctx*/) {
    log.append(std::to_string(*held)).append(":").append(to_string(result.kind())).append(" ");
    if (on_complete) on_complete();
  }

  std::optional<rejection> refusal;
  std::function<void()> on_acquire;
  std::function<void()> on_complete;
  int issued = 0;
  std::string log;
};

class gates_fixture : public behaviour {
 protected:
  /// A retry, around the outer gate, around the inner one.
  auto gated(const pipeline_builder<>& settings) {
    return settings.retry({.backoff = constant(1s)}).with(outer).with(inner).build();
  }

  const std::shared_ptr<logging_gate> outer = std::make_shared<logging_gate>();
  const std::shared_ptr<logging_gate> inner = std::make_shared<logging_gate>();
};

SEAWALL_BEHAVIOUR_SUITE(user_code, gates_fixture);

TEST_P(user_code, a_gate_gets_each_permit_back_with_the_verdict) {
  EXPECT_TRUE(try_call(gated(builder()), {fails(), fails(verdict::not_sent()), succeeds()}).ok());
  EXPECT_EQ(outer->log, "1:transient 2:not_sent 3:success ");
  EXPECT_EQ(inner->log, outer->log);
}

TEST_P(user_code, a_gates_refusal_is_a_local_rejection) {
  inner->refusal = rejection{errc::rate_limited, 3s};
  const auto result = try_call(gated(builder()), succeeds());
  EXPECT_EQ(result.rejection(), inner->refusal);
  EXPECT_EQ(result.attempts(), 0);
  EXPECT_EQ(outer->log, "1:ignored ");
  EXPECT_EQ(inner->log, "");
}

TEST_P(user_code, a_gate_hears_of_a_cancellation_as_ignored) {
  EXPECT_FALSE(try_call(gated(builder()), fails().after(2s), {.stop = cancelled_after(1s)}).ok());
  EXPECT_EQ(inner->log, "1:ignored ");
}

TEST_P(user_code, nothing_starts_after_a_cancellation_between_two_gates) {
  std::stop_source source = new_stop_source();
  outer->on_acquire = [&] { source.request_stop(); };
  EXPECT_EQ(ending(try_call(gated(builder()), succeeds(), {.stop = source.get_token()})), "cancelled");
  EXPECT_EQ(outer->log, "1:ignored ");
  EXPECT_EQ(inner->issued, 0);
}

TEST_P(user_code, a_fallback_classifier_backoff_and_listener_may_call_their_own_pipeline) {
  std::function<void()> call_again;
  std::string reentered;
  bool inside = false;
  const auto reenter = [&](const char* who) {
    if (std::exchange(inside, true)) return;
    call_again();
    reentered += who;
    inside = false;
  };
  const auto policies =
      builder()
          .on_event([&](const event& told) {
            if (told.kind == event_kind::retry_stopped) reenter("listener ");
          })
          .classify(judge([&](const reply& result) { return reenter("classifier "), result.means; }))
          .fallback(substitute([&](const outcome<reply>&) { return reenter("fallback "), reply{"spare"}; }))
          .retry({.max_attempts = 2, .backoff = [&](int) { return reenter("backoff "), 1s; }})
          .circuit_breaker()
          .bulkhead({.max_concurrent = 2, .max_queued = 1})
          .build();
  call_again = [&] { EXPECT_EQ(ending(try_call(policies, succeeds())), "ok"); };
  EXPECT_EQ(ending(try_call(policies, fails())), "spare");
  EXPECT_EQ(reentered, "classifier backoff classifier listener fallback classifier ");
}

TEST_P(user_code, a_refusal_stands_although_a_timeout_around_it_has_expired) {
  inner->on_acquire = [&] { clock->advance(2s); };
  inner->refusal = rejection{errc::rate_limited};
  EXPECT_EQ(ending(try_call(builder().timeout(1s).with(inner).build(), succeeds())), "rate_limited");
}

TEST_P(user_code, a_refusal_stays_local_when_its_fallback_fails) {
  inner->refusal = rejection{errc::rate_limited};
  const auto policies = builder().with(outer).fallback(fails().returns).with(inner).build();
  EXPECT_EQ(ending(try_call(policies, succeeds())), "failed");
  EXPECT_EQ(outer->log, "1:ignored ");
}

#ifdef __cpp_exceptions
[[noreturn]] void throw_bug() {
  throw std::logic_error("bug");
}

void expect_callers_bug(const outcome<reply>& result, int attempts) {
  EXPECT_EQ(ending(result), "threw bug");
  EXPECT_EQ(result.verdict(), verdict::ignored());
  EXPECT_EQ(result.attempts(), attempts);
}

TEST_P(user_code, what_a_gate_throws_on_acquiring_is_the_outcome) {
  inner->on_acquire = throw_bug;
  expect_callers_bug(try_call(gated(builder()), succeeds()), 0);
  EXPECT_EQ(outer->log, "1:ignored ");
  EXPECT_EQ(inner->log, "");
}

TEST_P(user_code, what_a_gate_throws_on_completing_does_not_cost_the_result) {
  inner->on_complete = throw_bug;
  EXPECT_EQ(ending(try_call(gated(builder()), succeeds())), "ok");
  EXPECT_EQ(outer->log, "1:success ");
  EXPECT_EQ(inner->log, "1:success ");
}

TEST_P(user_code, what_a_classifier_throws_is_the_outcome) {
  const judge broken = [](const reply&) -> verdict { throw_bug(); };
  expect_callers_bug(try_call(builder().retry().classify(broken).with(outer).build(), succeeds()), 1);
  const auto on_exception = [](const std::exception_ptr&) -> verdict { throw_bug(); };
  expect_callers_bug(try_call(gated(builder().classify_exception(on_exception)), throws("boom")), 1);
  EXPECT_EQ(outer->log, "1:ignored 2:ignored ");
}

TEST_P(user_code, what_a_backoff_throws_ends_the_retries) {
  const auto policies =
      builder().with(outer).retry({.backoff = [](int) -> duration { throw_bug(); }}).build();
  const auto result = try_call(policies, fails());
  EXPECT_EQ(ending(result), "threw bug");
  EXPECT_EQ(result.why_stopped(), stop_reason::backoff_threw);
  EXPECT_EQ(outer->log, "1:transient ");
}

TEST_P(user_code, what_a_listener_throws_changes_nothing_and_silences_no_other) {
  int heard = 0;
  const auto settings =
      builder().on_event([](const event&) { throw_bug(); }).on_event([&](const event&) { ++heard; });
  EXPECT_EQ(ending(try_call(gated(settings), {fails(), succeeds()})), "ok");
  EXPECT_EQ(heard, 3);
  EXPECT_EQ(outer->log, "1:transient 2:success ");
}

TEST_P(user_code, what_a_breakers_listener_throws_changes_nothing) {
  const auto policies = builder()
                            .circuit_breaker({.trip = consecutive_failures{1},
                                              .open_for = 0s,
                                              .on_transition = [](circuit_transition) { throw_bug(); }})
                            .build();
  EXPECT_EQ(ending(try_call(policies, fails())), "failed");
  EXPECT_EQ(ending(try_call(policies, succeeds())), "ok");
  EXPECT_EQ(count_of(event_kind::circuit_changed), 3);
}
#endif

}  // namespace
}  // namespace seawall::test
