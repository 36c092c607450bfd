// The policies that limit a call's time, or shed load: timeouts, the adaptive limit, the throttle, and a
// breaker with a health check.
#pragma once

#include <optional>

#include "seawall/health_check.hpp"
#include "simulation/crowd/subject.hpp"

namespace simulation::crowd {

/// Its gauge is the limit.
class any_timeout_subject : public subject {
 public:
  [[nodiscard]] bool sets_a_deadline() const final { return true; }

  void check(const pass& through) override {
    const pass& inside = *through.inner.at(0);
    const duration deadline = through.began.at + through.reading;
    require(inside.deadline == std::min(deadline, through.deadline), "a timeout sets its deadline", through);
    const bool stands = inside.ended.at < deadline ||
                        (inside.gave.has_value && !through.of->options.idempotent) ||
                        (inside.gave.is_rejection() && seawall::detail::is_local(inside.gave.code));
    require(stands ? through.gave.same_as(inside.gave)
                   : through.gave.code == errc::timed_out || through.gave.code == errc::cancelled,
            "a late result, and no other, becomes timed_out", through);
  }

 protected:
  using subject::subject;
};

class timeout_subject final : public any_timeout_subject {
 public:
  timeout_subject(record& all, dice& draw)
      : any_timeout_subject(all, "timeout"), limit(noted("limit", draw.ticks(1, 25))) {
    mount(policy);
  }

  [[nodiscard]] duration gauge() const override { return limit; }

  const duration limit;
  const seawall::timeout policy{limit};
};

class adaptive_timeout_subject final : public any_timeout_subject {
 public:
  adaptive_timeout_subject(record& all, dice& draw)
      : any_timeout_subject(all, "adaptive_timeout"),
        options{.percentile = noted("percentile", draw.one_of({50, 90})) / 100.0,
                .min_limit = noted("min_limit", draw.ticks(1, 5)),
                .max_limit = noted("max_limit", draw.ticks(5, 40))} {
    mount(policy);
  }

  [[nodiscard]] duration gauge() const override { return policy.snapshot().limit; }

  void check(const pass& through) override {
    any_timeout_subject::check(through);
    require(through.reading >= options.min_limit && through.reading <= options.max_limit,
            "an adaptive timeout keeps its bounds", through);
    if (through.reading == options.max_limit) return;
    const auto was_measured = [&](const pass& inside) {
      const bool late = inside.ended.at >= inside.outer->began.at + inside.outer->reading;
      const bool answered = inside.gave.ok() && !inside.gave.from_fallback && !inside.gave.from_cache;
      return inside.ended < through.began && (late || answered);
    };
    require(count_inside(was_measured) >= 20, "only the dependency's successes and timeouts teach it",
            through);
  }

  const seawall::adaptive_timeout_options options;
  const seawall::adaptive_timeout policy{options};
};

class adaptive_limit_subject final : public subject {
 public:
  adaptive_limit_subject(record& all, dice& draw)
      : subject(all, "adaptive_limit"),
        options{.initial_limit = noted("initial_limit", draw.between(2, 5)),
                .min_limit = noted("min_limit", draw.between(1, 2)),
                .max_limit = noted("max_limit", draw.between(5, 8)),
                .min_calls = noted("min_calls", draw.between(1, 6))},
        policy(options, all.clock) {
    mount(policy);
  }

  [[nodiscard]] duration gauge() const override { return duration(policy.snapshot().limit); }

  void check(const pass& through) override {
    check_gate(through, {errc::overloaded});
    const auto limit = static_cast<int>(through.reading.count());
    require(limit >= options.min_limit && limit <= options.max_limit, "the limit keeps its bounds", through);
    const std::array<int, 3> room{std::max(limit * 3 / 4, 1), limit,
                                  std::min((limit * 5 + 3) / 4, options.max_limit)};
    const int inside = count_inside([&](const pass& other) { return other.runs_at(through.began); });
    const bool fits = inside < room.at(static_cast<std::size_t>(through.of->options.priority));
    require(through.inner.empty() != (fits && through.could_start()),
            "a call is admitted just when its priority has room", through);
  }

  void check_at_rest() override { all().require(policy.snapshot().in_use == 0, "every permit comes back"); }

  const seawall::adaptive_limit_options options;
  const seawall::adaptive_limiter policy;
};

class throttle_subject final : public subject {
 public:
  throttle_subject(record& all, dice& draw)
      : subject(all, "throttle"),
        options{.window = 100 * tick, .free_calls = noted("free_calls", draw.between(0, 5))},
        policy(options, all.clock) {
    mount(policy);
  }

  void check(const pass& through) override {
    check_gate(through, {errc::throttled});
    if (!through.inner.empty() || !through.could_start()) return;
    int requests = 0;
    int accepts = 0;
    bool failed = false;
    for (const pass* other : passes) {
      // Calls are forgotten a tenth of the window at a time.
      const auto slice = [&](moment when) { return when.at / (options.window / 10); };
      if (!(other->ended < through.began) || slice(through.began) - slice(other->ended) >= 10) continue;
      const bool shed = other->inner.empty() && other->could_start();
      const bool accepted = !shed && (other->gave.ok() || (other->gave.is_dependencys_failure() &&
                                                           !other->gave.charge().suggests_overload()));
      const bool refused = !shed && !accepted && other->gave.is_dependencys_failure();
      requests += shed || accepted || refused ? 1 : 0;
      accepts += accepted ? 1 : 0;
      failed = failed || refused;
    }
    require(failed && requests > options.ratio * accepts + options.free_calls,
            "a throttle sheds only after a failure, and past its allowance", through);
  }

  const seawall::throttle_options options;
  const seawall::throttler policy;
};

class checked_breaker_subject final : public subject {
 public:
  checked_breaker_subject(record& all, dice& draw)
      : subject(all, "checked_breaker"),
        policy_({.trip = seawall::consecutive_failures{noted("trip", draw.between(1, 5))},
                 .open_for = noted("open_for", draw.ticks(0, 10))},
                all.clock),
        strikes_(noted("failures_to_open", draw.between(1, 3))) {
    const auto probe = [this](seawall::context& /*ctx*/, const seawall::completion<bool>& done) {
      failures_ = up_ ? 0 : failures_ + 1;
      done(up_);
    };
    check_.emplace(policy_, probe,
                   seawall::health_check_options{.interval = noted("interval", draw.ticks(1, 6)),
                                                 .failures_to_open = strikes_});
    mount(policy_);
  }

  /// Above zero if a call must be admitted, and below if it must not.
  [[nodiscard]] duration gauge() const override {
    if (forced_) return duration(*forced_ == circuit_state::closed ? 1 : -1);
    return duration(failures_ >= strikes_ ? -1 : 0);
  }

  void meddle(dice& draw) override {
    up_ = draw.chance(50);
    if (draw.chance(60)) return;
    failures_ = 0;
    forced_ = draw.maybe(40, draw.one_of({circuit_state::open, circuit_state::closed}));
    if (!forced_) return policy_.reset();
    *forced_ == circuit_state::open ? policy_.force_open() : policy_.force_closed();
  }

  void stop() override { check_.reset(); }

  void check(const pass& through) override {
    check_gate(through, {errc::circuit_open});
    if (through.reading == duration::zero() || !through.could_start()) return;
    require(through.inner.empty() == (through.reading < duration::zero()),
            "an operator outranks a health check, which spends no call while it is down", through);
  }

  void check_at_rest() override {
    const seawall::circuit_breaker_snapshot seen = policy_.snapshot();
    all().require(seen.probes == 0 && !seen.unhealthy, "no probe slot and no hold is left");
  }

 private:
  seawall::circuit_breaker policy_;
  int strikes_;
  bool up_ = true;
  int failures_ = 0;  // of probes, in a row, since the operator's last order
  std::optional<circuit_state> forced_;
  std::optional<seawall::health_check> check_;
};

}  // namespace simulation::crowd
