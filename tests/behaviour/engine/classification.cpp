// An attempt is classified once: by its own report, or else the classifier, or else the defaults.

#include "support/behaviour.hpp"

namespace seawall::test {
namespace {

SEAWALL_BEHAVIOUR_SUITE(classification, behaviour);

judge always(verdict means) {
  return [means](const reply&) { return means; };
}

script reporting(verdict reported, const step& then) {
  return [=](context& ctx) {
    ctx.report(reported);
    return then;
  };
}

TEST_P(classification, the_classifier_overrides_the_defaults_and_a_report_overrides_both) {
  const auto policies = builder().classify(always(verdict::permanent())).build();
  EXPECT_EQ(try_call(policies, succeeds()).verdict(), verdict::permanent());
  for (const verdict reported : {verdict::success(), verdict::transient(3s), verdict::ignored()}) {
    EXPECT_EQ(try_call(policies, reporting(reported, fails())).verdict(), reported);
    EXPECT_EQ(try_call(builder().build(), reporting(reported, fails())).verdict(), reported);
  }
}

TEST_P(classification, the_last_report_counts_and_only_for_its_own_attempt) {
  const auto result = try_call(builder().retry().build(), [](context& ctx) {
    if (ctx.attempt() == 1) {
      ctx.report(verdict::permanent());
      ctx.report(verdict::transient());
    }
    return succeeds();
  });
  EXPECT_TRUE(result.ok());
  EXPECT_EQ(result.attempts(), 2);
}

TEST_P(classification, each_attempt_is_classified_once_for_all_policies) {
  int asked = 0;
  const judge counts = [&](const reply&) {
    ++asked;
    return verdict::transient();
  };
  const circuit_breaker breaker({}, clock);
  EXPECT_EQ(try_call(builder().retry().classify(counts).with(breaker).build(), succeeds()).attempts(), 3);
  EXPECT_EQ(breaker.snapshot().failures, 3);
  EXPECT_EQ(asked, 3);
}

TEST_P(classification, the_last_classifier_wins) {
  const auto policies =
      builder().classify(always(verdict::permanent())).classify(always(verdict::ignored())).build();
  EXPECT_EQ(try_call(policies, succeeds()).verdict(), verdict::ignored());
}

TEST_P(classification, the_classifier_judges_a_fallbacks_value_too) {
  const auto result =
      try_call(builder().classify(always(verdict::permanent())).fallback(reply{"spare"}).build(), succeeds());
  EXPECT_EQ(ending(result), "spare");
  EXPECT_FALSE(result.ok());
}

#ifdef __cpp_exceptions
TEST_P(classification, an_exception_of_any_type_is_transient_unless_reported) {
  const auto policies = builder().classify(always(verdict::permanent())).build();
  EXPECT_EQ(try_call(policies, throws("boom")).verdict(), verdict::transient());
  EXPECT_EQ(try_call(policies, step{{}, std::make_exception_ptr(42)}).verdict(), verdict::transient());
  EXPECT_EQ(try_call(policies, reporting(verdict::not_sent(), throws("boom"))).verdict(),
            verdict::not_sent());
}

TEST_P(classification, classify_exception_judges_std_exceptions_unless_reported) {
  const auto by_text = [](const std::exception& error) {
    return error.what() == std::string("bad request") ? verdict::ignored() : verdict::not_sent(2s);
  };
  const auto policies = builder().classify_exception(by_text).build();
  EXPECT_EQ(try_call(policies, throws("bad request")).verdict(), verdict::ignored());
  EXPECT_EQ(try_call(policies, throws("refused")).verdict(), verdict::not_sent(2s));
  EXPECT_EQ(try_call(policies, step{{}, std::make_exception_ptr(42)}).verdict(), verdict::transient());
  EXPECT_EQ(try_call(policies, reporting(verdict::permanent(), throws("refused"))).verdict(),
            verdict::permanent());
}

TEST_P(classification, an_exception_judged_a_success_is_not_retried_and_still_reaches_the_caller) {
  const auto policies = builder()
                            .retry()
                            .classify_exception([](const std::exception_ptr&) { return verdict::success(); })
                            .build();
  const auto result = try_call(policies, throws("not found"));
  EXPECT_EQ(ending(result), "threw not found");
  EXPECT_EQ(result.attempts(), 1);
}

TEST_P(classification, a_thrown_rejection_is_local_unless_it_timed_out) {
  for (const errc code : {errc::circuit_open, errc::bulkhead_full, errc::timed_out}) {
    const circuit_breaker breaker({}, clock);
    const step rejected{{}, std::make_exception_ptr(rejected_error({code}))};
    const auto result = try_call(builder().retry().with(breaker).build(), rejected);
    EXPECT_EQ(result.attempts(), code == errc::timed_out ? 3 : 1);
    EXPECT_EQ(breaker.snapshot().calls, code == errc::timed_out ? 3 : 0);
  }
}

TEST_P(classification, a_thrown_rejection_stays_local_under_classify_exception) {
  const circuit_breaker breaker({}, clock);
  const auto settings =
      builder().classify_exception([](const std::exception&) { return verdict::transient(); });
  const step rejected{{}, std::make_exception_ptr(rejected_error({errc::circuit_open}))};
  EXPECT_EQ(try_call(settings.retry().with(breaker).build(), rejected).attempts(), 1);
  EXPECT_EQ(breaker.snapshot().calls, 0);
}
#endif

}  // namespace
}  // namespace seawall::test
