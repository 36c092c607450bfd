// The policies that run their inside more than once: hedge, failover and retry.
#pragma once

#include <set>

#include "simulation/crowd/subject.hpp"

namespace simulation::crowd {

class hedge_subject final : public subject {
 public:
  hedge_subject(record& all, dice& draw)
      : subject(all, "hedge"),
        most_(noted("max_attempts", draw.between(1, 4))),
        percent_(noted("budget_percent", draw.one_of({0, 0, 20, 50}))),
        measures_(noted("percentile", draw.chance(20))),
        policy_(options(noted("delay", draw.ticks(0, 8)))) {
    mount(policy_);
  }

  [[nodiscard]] duration gauge() const override { return policy_.snapshot().delay; }

  void check(const pass& through) override {
    const auto& branches = through.inner;
    require(std::ssize(branches) <= (through.of->repeatable() ? most_ : 1),
            "a hedge keeps to max_attempts, and never doubles a call that is not idempotent", through);
    if (!through.could_start()) return;
    require(!branches.empty() && branches[0]->began.at == through.began.at,
            "the first attempt starts at once", through);
    if (branches.empty() || most_ == 1 || !through.of->repeatable()) return;
    check_result(through);
    for (std::size_t index = 1; index <= branches.size(); ++index) check_start(through, index);
  }

  void check_at_rest() override {
    if (percent_ == 0) return;
    std::set<const call*> callers;
    int earned = 0;
    int hedges = 0;
    for (const pass* through : passes) {
      earned += callers.insert(through->of).second ? 1 : 0;
      hedges += std::max(static_cast<int>(through->inner.size()) - 1, 0);
    }
    all().require(hedges * 100 <= percent_ * earned, "hedges keep to what calls have earned");
  }

 private:
  [[nodiscard]] seawall::hedge_options options(duration delay) const {
    seawall::hedge_options made{.max_attempts = most_, .delay = delay};
    if (measures_) made.percentile = 0.5;
    if (percent_ != 0) {
      made.budget = seawall::retry_budget({.ratio = percent_ / 100.0, .min_per_second = 0}, all().clock);
    }
    return made;
  }

  /// The first branch to end in a way that another could not better.
  static const pass* decider_of(const pass& through) {
    const pass* first = nullptr;
    for (const pass* branch : through.inner) {
      if (branch->gave.may_pass() || branch->gave.code == errc::cancelled) continue;
      if (first == nullptr || branch->ended < first->ended) first = branch;
    }
    return first;
  }

  void check_result(const pass& through) {
    const pass* const decider = decider_of(through);
    const bool decided = decider != nullptr && decider->ended < through.ended;
    if (decided && (decider->gave.ok() || !through.cancelled)) {
      require(through.gave.same_as(decider->gave), "the first success, or final failure, is the result",
              through);
      require(through.ended.at == decider->ended.at, "a winner does not wait for the losers", through);
    }
    for (const pass* branch : through.inner) {
      require(decided || branch->ended < through.ended, "a hedge fails only when all attempts have", through);
      require(!branch->cancelled || through.cancelled || (decided && decider->ended < branch->ended),
              "an attempt is cancelled only when it has lost", through);
      require(!decided || branch->began.at <= decider->ended.at, "nothing starts after the winner", through);
    }
  }

  /// Branch `index` starts when it should. It may be the one after the last.
  void check_start(const pass& through, std::size_t index) {
    const auto& branches = through.inner;
    const pass& previous = *branches[index - 1];
    const bool exists = index < branches.size();
    duration due = previous.began.at + through.reading;
    bool unhindered = percent_ == 0 && static_cast<int>(index) < most_;
    bool follows_a_failure = false;
    for (std::size_t before = 0; before != index; ++before) {
      const pass& earlier = *branches[before];
      const bool plain = earlier.gave.may_pass() && !earlier.gave.has(seawall::detail::fact::local) &&
                         earlier.gave.retry_after == duration::zero();
      if (earlier.ended.at <= due && !plain) unhindered = false;
      if (plain && previous.began < earlier.ended) due = std::min(due, earlier.ended.at);
      if (exists && plain && earlier.ended.at == branches[index]->began.at) follows_a_failure = true;
    }
    // No hedge goes to a dependency that has asked for a pause, nor to an endpoint that has been asked.
    for (const pass& each : through.of->passes) {
      if (each.gave.retry_after != duration::zero() || each.is_choice) unhindered = false;
    }
    // Its delay may have moved since it was read: by measuring, or after 32 hedges that lost.
    const auto was_hedged = [](const pass* other) { return other->inner.size() > 1; };
    if (measures_ || std::ranges::count_if(passes, was_hedged) > 32) return;
    if (exists) {
      require(follows_a_failure || branches[index]->began.at == previous.began.at + through.reading,
              "a hedge starts after the delay, or after a transient failure", through);
    }
    if (unhindered && due < std::min(through.deadline, through.of->cancel_at)) {
      require(exists && branches[index]->began.at <= due, "a hedge that is due starts", through);
    }
  }

  int most_;
  int percent_;
  bool measures_;
  seawall::hedge policy_;
};

class failover_subject final : public subject {
 public:
  failover_subject(record& all, dice& draw)
      : subject(all, "failover"),
        endpoints(noted("endpoints", draw.between(1, 4))),
        policy({.endpoints = endpoints,
                .circuit_breaker = {.trip = seawall::consecutive_failures{noted("trip", draw.between(1, 4))},
                                    .open_for = noted("open_for", draw.ticks(0, 30))},
                .round_robin = noted("round_robin", draw.chance(40))},
               all.clock),
        never_(noted("forced_open", draw.between(0, 7))),
        always_(noted("forced_closed", (never_ + draw.between(1, 7)) % 8)) {
    if (never_ < endpoints) policy.breaker(static_cast<std::size_t>(never_)).force_open();
    if (always_ < endpoints) policy.breaker(static_cast<std::size_t>(always_)).force_closed();
    mount(policy);
  }

  [[nodiscard]] bool chooses() const override { return true; }

  void check(const pass& through) override {
    std::set<int> tried;
    const pass* last = nullptr;
    for (const pass* visit : through.inner) {
      const auto endpoint = static_cast<int>(visit->endpoint);
      require(tried.insert(endpoint).second && endpoint < endpoints, "each endpoint is tried once", through);
      require(endpoint != never_, "an open breaker keeps calls from its endpoint", through);
      require(visit->began.at == (last == nullptr ? through.began.at : last->ended.at) &&
                  (last == nullptr || last->gave.judgement().is_failure()),
              "a failover moves on at once, and only after a failure", through);
      last = visit;
    }
    if (last == nullptr) {
      check_gate(through, {errc::circuit_open});
    } else {
      require(through.gave.value == last->gave.value && through.gave.code == last->gave.code,
              "the caller gets the last endpoint's result", through);
    }
    const bool wanted_another =
        last == nullptr || (last->gave.is_dependencys_failure() && through.of->repeatable());
    if (wanted_another && through.could_go_on() && always_ < endpoints) {
      require(has_been_at(*through.of, always_), "a call does not fail while a closed endpoint is untried",
              through);
    }
  }

  void check_at_rest() override {
    for (int endpoint = 0; endpoint != endpoints; ++endpoint) {
      all().require(policy.breaker(static_cast<std::size_t>(endpoint)).snapshot().probes == 0,
                    "every probe slot comes back");
    }
  }

  const int endpoints;
  const seawall::failover policy;

 private:
  /// In any of its branches and rounds.
  [[nodiscard]] bool has_been_at(const call& made, int endpoint) const {
    return count_inside([&](const pass& visit) {
             return visit.of == &made && static_cast<int>(visit.endpoint) == endpoint;
           }) != 0;
  }

  int never_;   // an endpoint that is forced open, if there is one of this number
  int always_;  // and one that is forced closed
};

class retry_subject final : public subject {
 public:
  retry_subject(record& all, dice& draw)
      : subject(all, "retry"),
        options{.max_attempts = noted("max_attempts", draw.between(1, 3)),
                .backoff = seawall::constant(noted("backoff", draw.ticks(0, 4))),
                .retry_rejections = noted("retry_rejections", draw.chance(30))} {
    mount(policy);
  }

  void check(const pass& through) override {
    require(!through.inner.empty() && std::ssize(through.inner) <= options.max_attempts,
            "a retry keeps to max_attempts", through);
    for (std::size_t index = 1; index < through.inner.size(); ++index) {
      const pass& failed = *through.inner[index - 1];
      require(failed.gave.may_pass() &&
                  through.inner[index]->began.at >= failed.ended.at + failed.gave.retry_after,
              "a retry follows a transient failure, and its retry_after", through);
    }
  }

  const seawall::retry_options options;
  const seawall::retry policy{options};
};

}  // namespace simulation::crowd
