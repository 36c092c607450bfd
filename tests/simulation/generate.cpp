// Draws a scenario from a seed.
#include <algorithm>
#include <utility>

#include "simulation/dice.hpp"
#include "simulation/scenario.hpp"

namespace simulation {
namespace {

template <class T>
std::size_t append(std::vector<T>& all, T next) {
  all.push_back(std::move(next));
  return all.size() - 1;
}

class generator : dice {
 public:
  explicit generator(std::uint64_t seed) : dice(seed) { made_.seed = seed; }

  scenario make() && {
    for (int left = between(1, 3); left > 0; --left) made_.stacks.push_back(stack());
    // A few are long enough to go round a breaker's window.
    for (int left = chance(2) ? between(50, 120) : between(2, 10); left > 0; --left) {
      if (made_.steps.empty() || chance(12)) failing_percent_ = one_of({0, 10, 40, 70, 100});
      made_.steps.push_back(next_step());
    }
    return std::move(made_);
  }

 private:
  stack_plan stack() {
    stack_plan plan{.shape = below(shapes.size()),
                    .classifies_exceptions = chance(50),
                    .listened_to = chance(85),
                    .listener_throws = throws(10)};
    for (const char kind : shapes[plan.shape]) {
      if (kind != 'J') plan.layers.push_back({kind, policy(kind, chance(25), plan.listened_to)});
    }
    return plan;
  }

  std::size_t policy(char kind, bool idle, bool listened_to) {
    switch (kind) {
      case 'R': return append(made_.retries, idle ? retry_plan{} : retry(listened_to));
      case 'T': return append(made_.timeouts, idle ? timeout_plan{} : timeout_plan{ticks(1, 25), chance(20)});
      case 'B': return append(made_.bulkheads, idle ? bulkhead_plan{.max_concurrent = 1000} : bulkhead());
      case 'G': return append(made_.gates, idle ? std::vector<gate_answer>(1) : gate());
      case 'F': return append(made_.fallbacks, fallback());
      case 'L':
        if (!made_.limiters.empty() && chance(30)) return below(made_.limiters.size());
        return append(made_.limiters, idle ? limiter_plan{.burst = 1'000'000} : limiter());
      default:
        if (!made_.breakers.empty() && chance(20)) return below(made_.breakers.size());
        return append(made_.breakers, idle ? breaker_plan{.count = 1'000'000} : breaker());
    }
  }

  // The model learns a jittered wait from its event, so without a listener there is no jitter.
  retry_plan retry(bool may_jitter) {
    const duration base = ticks(0, 4);
    return {.max_attempts = between(2, 5),
            .backoff = up_to(may_jitter ? backoff_kind::normal : backoff_kind::users),
            .base = base,
            .cap = base + ticks(0, 12),
            .throws_at = throws(40) ? between(1, 3) : 0,
            .max_retry_after = maybe(25, ticks(0, 10)),
            .max_elapsed = maybe(25, ticks(0, 20)).value_or(forever),
            .retry_rejections = chance(30),
            .retry_nested = chance(25),
            .budget = chance(35) ? std::optional(budget()) : std::nullopt};
  }

  std::size_t budget() {
    if (!made_.budgets.empty() && chance(50)) return below(made_.budgets.size());
    return append(made_.budgets, {.percent = one_of({0, 10, 30, 50, 100, 250}),
                                  .recent_calls = between(1, 8),
                                  .min_per_second = one_of({0, 0, 1, 3, 7})});
  }

  limiter_plan limiter() {
    return {.permits = one_of({1, 1, 2, 3, 7}),
            .per = ticks(1, 30),
            .burst = between(1, 4),
            .max_wait = maybe(65, ticks(1, 30)).value_or(duration::zero())};
  }

  breaker_plan breaker() {
    const trip_kind trip = up_to(trip_kind::time_window);
    const int count = trip == trip_kind::count_window && chance(30) ? between(7, 50) : between(1, 6);
    const duration open_for = ticks(0, 25);
    return {.trip = trip,
            .count = count,
            .span = 10 * ticks(1, 12),
            .failure_percent = one_of({7, 20, 25, 30, 50, 60, 75, 100}),
            .min_calls = maybe(85, between(1, count)),
            .slower_than = maybe(30, ticks(1, 8)),
            .slow_percent = one_of({25, 50, 100}),
            .open_for = open_for,
            .growth = maybe(35, one_of({1.0, 1.5, 2.0, 3.0})),
            .growth_cap = open_for * between(1, 6),
            .probes = between(1, 3),
            .successes_to_close = between(1, 3),
            .probe_timeout = maybe(50, ticks(1, 15)).value_or(forever),
            .observe_only = chance(10),
            .listener_throws = throws(15)};
  }

  bulkhead_plan bulkhead() {
    return {.max_concurrent = one_of({1, 1, 2, 3}),
            .max_queued = between(0, 2),
            .max_wait = maybe(80, ticks(0, 15)).value_or(forever)};
  }

  std::vector<gate_answer> gate() {
    std::vector<gate_answer> script;
    for (int left = between(3, 9); left > 0; --left) {
      const rejection why{one_of({errc::refused, errc::rate_limited, errc::shut_down}), hint()};
      script.push_back(
          {.refusal = maybe(15, why), .acquire_throws = throws(5), .complete_throws = throws(8)});
    }
    return script;
  }

  std::vector<fallback_answer> fallback() {
    std::vector<fallback_answer> script;
    for (int left = between(1, 4); left > 0; --left) {
      script.push_back({.takes = maybe(20, ticks(1, 8)).value_or(duration::zero()), .end = end(55)});
    }
    return script;
  }

  duration hint() {
    constexpr duration minute = std::chrono::seconds(60);
    if (chance(4)) return one_of({minute, minute + tick, forever});
    return maybe(25, ticks(1, 12)).value_or(duration::zero());
  }

  verdict any_verdict(int failing_percent) {
    if (!chance(failing_percent)) return verdict::success();
    if (chance(20)) return one_of({verdict::permanent(), verdict::ignored(), verdict::again(hint())});
    return chance(30) ? verdict::not_sent(hint()) : verdict::transient(hint());
  }

  ending end(int failing_percent) {
    const verdict looks = any_verdict(failing_percent);
    return {.id = next_id_++,
            .thrown = throws(looks.is_success() ? 2 : 30),
            .looks = looks,
            .baffles_classifier = throws(2)};
  }

  // A call that waited without end for a permit that its own parent holds would hang, as it should.
  [[nodiscard]] bool may_reenter(std::size_t stack_index) const {
    return std::ranges::none_of(made_.stacks[stack_index].layers, [&](const layer& next) {
      return next.kind == 'B' && made_.bulkheads[next.index].max_wait == forever;
    });
  }

  attempt_plan attempt(std::size_t stack_index, int depth) {
    attempt_plan plan{.takes = maybe(60, ticks(1, chance(20) ? 30 : 6)).value_or(duration::zero()),
                      .obeys_stop_token = chance(40),
                      .inspects = chance(15),
                      .reports = maybe(20, any_verdict(failing_percent_)),
                      .end = end(failing_percent_)};
    const std::size_t inner = stack_index + below(made_.stacks.size() - stack_index);
    if (depth < 2 && chance(12) && (inner != stack_index || may_reenter(inner))) {
      plan.nested_call = call(inner, depth + 1);
      plan.use = up_to(can_throw ? nested_use::take_value : nested_use::report_verdict);
    }
    return plan;
  }

  std::size_t call(std::size_t stack_index, int depth) {
    call_plan plan{.stack = stack_index, .has_options = chance(depth == 0 ? 60 : 90)};
    for (int left = between(1, 3); left > 0; --left) plan.attempts.push_back(attempt(stack_index, depth));
    if (plan.has_options) {
      plan.names_parent = depth > 0 && chance(90);
      plan.idempotent = chance(70);
      plan.has_key = chance(30);
      plan.deadline_after = maybe(30, ticks(0, 20));
      plan.cancel_after = maybe(25, ticks(0, 15));
      plan.cancel_on = maybe(15, up_to(event_kind::fallback_used));
    }
    return append(made_.calls, std::move(plan));
  }

  void meddle(std::vector<meddling>& all) {
    meddling plan{.after = ticks(1, 10), .holds = ticks(1, 25)};
    if (!made_.limiters.empty() && chance(25)) {
      plan.kind = meddling_kind::rate_permit;
      plan.target = below(made_.limiters.size());
      for (int left = between(1, 3); left > 0; --left, plan.holds = ticks(1, 10)) all.push_back(plan);
    } else if (!made_.bulkheads.empty() && chance(55)) {
      plan.kind = meddling_kind::bulkhead_permit;
      plan.target = below(made_.bulkheads.size());
      for (int left = between(1, 3); left > 0; --left, plan.holds = ticks(1, 25)) all.push_back(plan);
    } else if (!made_.breakers.empty()) {
      plan.kind = chance(70) ? meddling_kind::breaker_permit : up_to(meddling_kind::reset);
      plan.target = below(made_.breakers.size());
      plan.result = maybe(85, any_verdict(failing_percent_));
      all.push_back(plan);
      // Most breakers that are forced are soon left to themselves again.
      if (plan.kind < meddling_kind::reset && chance(85)) {
        all.push_back(
            {.kind = meddling_kind::reset, .target = plan.target, .after = plan.after + plan.holds});
      }
    }
  }

  step next_step() {
    step plan{.pause = chance(5) ? ticks(20, 200) : ticks(0, 10)};
    while (chance(35)) meddle(plan.meddlings);
    plan.call = call(chance(70) ? 0 : below(made_.stacks.size()), 0);
    return plan;
  }

  scenario made_;
  int failing_percent_ = 0;
  int next_id_ = first_scripted_id;
};

}  // namespace

scenario generate(std::uint64_t seed) {
  return generator(seed).make();
}

}  // namespace simulation
