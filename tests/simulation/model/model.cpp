// The reference model of a call: one function for each kind of layer, which calls the next and returns a
// result. It shares only enumerations and `verdict` with the library.
#include <algorithm>
#include <cstddef>
#include <memory>
#include <set>
#include <utility>

#include "simulation/model/result.hpp"
#include "simulation/model/waits.hpp"
#include "simulation/model/world.hpp"

namespace simulation::model {
namespace {

/// A point in a stack, and what the timeouts outside it ask.
struct place {
  std::size_t depth = 0;
  duration deadline = forever;
  duration set_by{};    ///< the timeout with that deadline; zero for the caller's
  duration tightest{};  ///< of the timeouts so far; zero if there is none
  bool keeps_late_values = false;
};

class call {
 public:
  /// `outer` is the call whose attempt makes this one, under `outer_deadline`.
  call(world& all, std::size_t index, call* outer = nullptr, duration outer_deadline = forever)
      : world_(all),
        index_(index),
        plan_(all.plan.calls[index]),
        stack_(all.plan.stacks[plan_.stack]),
        parent_(plan_.names_parent ? outer : nullptr),
        callers_deadline_(std::min(later(all.now(), plan_.deadline_after.value_or(forever)),
                                   plan_.names_parent ? outer_deadline : forever)) {}

  result make() {
    world_.note(call_began{index_});
    if (plan_.cancel_after == duration::zero()) {
      *cancelled_at_ = now();
    } else if (plan_.cancel_after) {
      world_.schedule(now() + *plan_.cancel_after,
                      [when = cancelled_at_, &all = world_] { *when = std::min(*when, all.now()); });
    }
    result last = recalled(enter({.deadline = callers_deadline_}));
    if (parent_ != nullptr && !last.ok() && (retried_ || nested_retried_)) parent_->nested_retried_ = true;
    last.only_once = !is_safe_to_repeat();
    if (parent_ != nullptr && last.only_once) parent_->child_applied_ = true;
    tell(last.ok() ? event_kind::call_succeeded : event_kind::call_failed, last);
    world_.note(call_ended{as_outcome(last)});
    return last;
  }

 private:
  result enter(place here) {
    const layer next = here.depth < stack_.layers.size() ? stack_.layers[here.depth] : layer{};
    ++here.depth;
    switch (next.kind) {
      case 'F': return fall_back(next.index, here);
      case 'T': return time_limit(world_.plan.timeouts[next.index], here);
      case 'R': return retry(world_.plan.retries[next.index], here);
      default: break;
    }
    if (must_stop(here)) return stopped(here);
    switch (next.kind) {
      case 'C': return pass_breaker(next.index, here);
      case 'B': return pass_bulkhead(next.index, here);
      case 'L': return pass_limiter(world_.limiters[next.index], here);
      case 'G': return pass_gate(next.index, here);
      default: return attempt(here);
    }
  }

  result attempt(const place& here) {
    const duration began = now();
    const bool timed = here.deadline != forever && (held_up_ || callers_deadline_ != forever);
    attempt_began_ = timed ? std::optional(began) : std::nullopt;
    result made = operate(line_of(plan_.attempts, attempts_++), here);
    if (child_applied_) made = with_effect(made);
    maybe_applied_ = maybe_applied_ || !had_no_effect(made);
    only_once_ = only_once_ || child_applied_ || made.only_once;
    held_up_ = true;
    if (made.ok() && here.deadline != forever && (timed || fair().is_in_doubt()))
      fair().succeeded(began, now());
    if (timed && was_cut_short(made, now() - began, here)) made.blame = verdict_kind::ignored;
    if (!made.ok()) {
      if (!made.local) paused_until_ = std::max(paused_until_, later(now(), made.judged.retry_after()));
      if (is_cancelled()) made = cancelled(made.exception);
      tell(event_kind::attempt_failed, made);
    }
    return now() >= callers_deadline_ ? late(made, here, here.keeps_late_values) : made;
  }

  bool was_cut_short(const result& made, duration had, const place& here) {
    const bool says_more =
        made.judged.kind() == verdict_kind::permanent || made.judged.retry_after() > duration::zero();
    if (!is_blamed(made) || says_more || here.deadline - now() > std::max(had / 10, tick)) return false;
    if (here.set_by != duration::zero() && had >= here.set_by / 2) return false;
    return !fair().was_enough(had, here.tightest,
                              std::max(now() - here.deadline, duration::zero()) >= had / 2);
  }

  result operate(const attempt_plan& script, const place& here) {
    world_.note(attempt_began{attempts_, here.deadline, plan_.idempotent, plan_.has_key});
    if (script.inspects) world_.inspect();
    std::optional<call> nested;
    result inner;
    if (script.nested_call) inner = nested.emplace(world_, *script.nested_call, this, here.deadline).make();

    duration stopped_at = forever;
    if (script.obeys_stop_token) {
      world_.wait(std::min(now() + script.takes, here.deadline), [&] { return is_cancelled(); });
      if (must_stop(here)) stopped_at = std::min(cancelled_at(), here.deadline);
    } else {
      world_.pass(script.takes);
    }
    world_.note(attempt_ended{stopped_at});

    const ending end = script.use == nested_use::take_value ? value_of(inner) : script.end;
    if (end.id < 0)
      thrown_ = inner.code ? inner : nested->thrown_;  // its own error, or one that it let through
    if (script.use == nested_use::report_verdict) return passed_on(end, inner, nested->maybe_applied_);
    if (script.reports) return judged_as(end, *script.reports);
    return end.id < 0 ? nested_rejection(end, thrown_) : classified(end, stack_);
  }

  result fall_back(std::size_t index, const place& inside) {
    result failed = enter(inside);
    if (!failed.judged.is_failure()) return failed;
    if (!is_cancelled()) tell(event_kind::fallback_used, failed);
    if (is_cancelled()) return cancelled(failed.exception);

    world_.note(fallback_asked{index, as_outcome(failed)});
    const fallback_answer& answer = line_of(world_.plan.fallbacks[index], world_.fallback_turns[index]++);
    world_.pass(answer.takes);
    result made = answer.end.thrown ? judged_as(answer.end, failed.judged) : classified(answer.end, stack_);
    if (made.exception && !answer.end.thrown) return made;  // the classifier's
    if (!made.ok())
      made = answer.end.thrown ? thrown_instead(answer.end, failed) : failed_instead(made, failed);
    made.from_fallback = true;
    return made;
  }

  result time_limit(const timeout_plan& rule, place inside) {
    const duration own_deadline = later(now(), rule.limit);
    if (own_deadline < inside.deadline) {
      inside.deadline = own_deadline;
      inside.tightest = inside.set_by = rule.limit;
    } else if (inside.set_by == duration::zero()) {
      inside.tightest =
          inside.tightest == duration::zero() ? rule.limit : std::min(inside.tightest, rule.limit);
    }
    if (rule.keep_late_value) inside.keeps_late_values = true;
    result made = enter(inside);
    if (now() < own_deadline) return made;
    made = late(made, inside, rule.keep_late_value);
    if (made.code != errc::timed_out) return made;
    const bool waited_here = made.local || attempt_began_ > own_deadline - rule.limit / 2;
    const bool is_healthy = waited_here && fair().has_answered_since(own_deadline - rule.limit);
    made.blame = is_healthy && !is_blamed(made) ? verdict_kind::ignored : made.judged.kind();
    made.local = false;
    return made;
  }

  result retry(const retry_plan& rule, const place& inside) {
    const duration began = now();
    if (rule.budget && !repeating_ && std::exchange(earned_, rule.budget) != rule.budget)
      world_.budgets[*rule.budget].earn();
    duration backoff{};
    for (int tries = 1;; ++tries) {
      const result made = recalled(enter(inside));
      if (made.ok()) return made;
      if (const stop_reason why = objection_to_retry(rule, made, inside); why != stop_reason::none) {
        return give_up(why, made);
      }
      if (tries == rule.max_attempts) return give_up(stop_reason::max_attempts, made);
      if (rule.backoff == backoff_kind::users && tries == rule.throws_at) {
        return give_up(stop_reason::backoff_threw, thrown_instead(backoff_error, made));
      }

      const next_wait wait{rule, now(), began, inside.deadline, made.judged.retry_after()};
      backoff = wait.backoff_within(backoff_range(rule, tries, backoff), world_.actual_event());
      if (wait.objection(backoff) != stop_reason::none) return give_up(wait.objection(backoff), made);
      if (rule.budget && !made.invited && !world_.budgets[*rule.budget].spend(now()))
        return give_up(stop_reason::budget, made);
      tell(event_kind::retry_scheduled, made, wait.length(backoff));
      held_up_ = held_up_ || wait.length(backoff) > duration::zero();
      world_.wait(now() + wait.length(backoff), [&] { return is_cancelled(); });
      if (is_cancelled()) return give_up(stop_reason::cancelled, cancelled(made.exception));

      cause_ = made.exception;
      why_stopped_ = stop_reason::none;
      retried_ = attempts_ > 0;
      repeating_ = true;
      nested_retried_ = child_applied_ = false;
    }
  }

  [[nodiscard]] stop_reason objection_to_retry(const retry_plan& rule, const result& failed,
                                               const place& inside) const {
    if (failed.code == errc::cancelled) return stop_reason::cancelled;
    if (!failed.judged.may_repeat()) return stop_reason::not_retryable;
    if (failed.code == errc::timed_out && now() >= inside.deadline) return stop_reason::deadline;
    if (failed.local && !rule.retry_rejections) return stop_reason::rejected;
    if (!is_safe_to_repeat()) return stop_reason::not_idempotent;
    return nested_retried_ && !rule.retry_nested ? stop_reason::nested_retries : stop_reason::none;
  }

  result give_up(stop_reason why, const result& last) {
    why_stopped_ = why;
    tell(event_kind::retry_stopped, last);
    return last;
  }

  result pass_breaker(std::size_t index, const place& inside) {
    const auto tell_change = [&](circuit_transition change) {
      tell(event_kind::circuit_changed, {}, {}, change);
    };
    const breaker::permit permit = world_.breakers[index].admit(now());
    world_.announce(index, tell_change);
    if (permit.refusal) return refuse(*permit.refusal);
    const result made = enter(inside);
    world_.breakers[index].complete(permit, made.blame, now());
    world_.announce(index, tell_change);
    return made;
  }

  result pass_bulkhead(std::size_t index, const place& inside) {
    bulkhead& line = world_.bulkheads[index];
    const int self = world_.new_name();
    if (!line.join(self)) return refuse({errc::bulkhead_full});
    if (!line.holds_permit(self)) {
      held_up_ = true;
      tell(event_kind::queued, {});
      world_.wait(std::min(later(now(), world_.plan.bulkheads[index].max_wait), inside.deadline),
                  [&] { return line.holds_permit(self) || is_cancelled(); });
      if (must_stop(inside) || !line.holds_permit(self)) {
        line.leave(self);
        return must_stop(inside) ? stopped(inside) : refuse({errc::bulkhead_full});
      }
    }
    const result made = enter(inside);
    line.leave(self);
    return made;
  }

  result pass_limiter(limiter& permits, const place& inside) {
    const int self = world_.new_name();
    const duration wait = permits.look(now()).retry_after;
    if (!permits.book(self, now(), inside.deadline)) return refuse({errc::rate_limited, wait});
    if (wait == duration::zero()) return enter(inside);
    held_up_ = true;
    tell(event_kind::queued, {}, wait);
    world_.wait(now() + wait, [&] { return is_cancelled(); });
    if (!is_cancelled()) return enter(inside);
    permits.give_back(self);
    return stopped(inside);
  }

  result pass_gate(std::size_t index, const place& inside) {
    world_.note(gate_asked{index, inside.deadline});
    const int turn = world_.gate_turns[index]++;
    const gate_answer& answer = line_of(world_.plan.gates[index], turn);
    if (answer.acquire_throws) return judged_as(gate_error, verdict::ignored());
    if (answer.refusal) return refuse(*answer.refusal);
    const result made = enter(inside);
    world_.note(gate_told{index, turn, made.blame});
    return made;
  }

  result refuse(rejection why) {
    const result made = refused(why, cause_);
    tell(event_kind::rejected, made, why.retry_after);
    return made;
  }

  [[nodiscard]] bool must_stop(const place& here) const { return is_cancelled() || now() >= here.deadline; }

  /// Nothing more may start.
  result stopped(const place& here) {
    if (is_cancelled()) return cancelled(cause_);
    const result made = refused({errc::timed_out}, cause_);
    tell_expiry(made, here);
    return made;
  }

  /// What becomes of a result that comes after a deadline.
  result late(const result& came, const place& here, bool keep_value) {
    if (came.code && came.code != errc::timed_out) return came;
    if (came.value && (keep_value || !plan_.idempotent)) return came;
    if (is_cancelled()) return cancelled(came.exception);
    if (came.code) return came;
    const duration pause = came.judged.retry_after();
    result made{.exception = came.exception,
                .code = errc::timed_out,
                .judged = had_no_effect(came) ? verdict::not_sent(pause) : verdict::transient(pause),
                .blame = came.blame,
                .local = came.local && came.judged.may_repeat()};
    if (is_blamed(came)) made.blame = made.judged.kind();
    tell_expiry(made, here);
    return made;
  }

  void tell_expiry(const result& made, const place& here) {
    if (expiries_told_.insert(here.deadline).second) tell(event_kind::timed_out, made, here.set_by);
  }

  void tell(event_kind kind, const result& so_far, duration length = {}, circuit_transition change = {}) {
    if (!stack_.listened_to) return;
    const result_seen seen =
        describes_result(kind) ? as_outcome(so_far).result : result_seen{.attempts = attempts_};
    world_.note(event_heard{plan_.stack, kind, length, seen, change});
    if (plan_.cancel_on == kind) *cancelled_at_ = std::min(*cancelled_at_, now());
  }

  [[nodiscard]] outcome_seen as_outcome(const result& made) const {
    return {{made.judged.kind(), made.code, made.exception.value_or(ending{}).id, attempts_, why_stopped_},
            made.value.value_or(ending{}).id,
            made.judged.retry_after(),
            maybe_applied_,
            made.from_fallback};
  }

  [[nodiscard]] bool is_safe_to_repeat() const {
    return !only_once_ && (!maybe_applied_ || plan_.idempotent || plan_.has_key);
  }

  [[nodiscard]] result recalled(const result& made) const {
    return paused(made, paused_until_ == forever ? forever : paused_until_ - now());
  }

  [[nodiscard]] fair_time& fair() const { return world_.fair_times[plan_.stack]; }
  [[nodiscard]] duration now() const { return world_.now(); }
  [[nodiscard]] bool is_cancelled() const { return cancelled_at() != forever; }
  [[nodiscard]] duration cancelled_at() const {
    return std::min(*cancelled_at_, parent_ == nullptr ? forever : parent_->cancelled_at());
  }

  world& world_;
  bool repeating_ = false;
  std::size_t index_;
  const call_plan& plan_;
  const stack_plan& stack_;
  call* parent_;
  duration callers_deadline_;
  std::shared_ptr<duration> cancelled_at_ = std::make_shared<duration>(forever);  // may be set after the end
  int attempts_ = 0;
  bool maybe_applied_ = false;
  bool only_once_ = false;
  bool child_applied_ = false;  // in the latest attempt
  bool held_up_ = false;
  std::optional<std::size_t> earned_;
  duration paused_until_{};
  std::optional<duration> attempt_began_;  // the latest, if it was timed
  result thrown_;                          // of the call whose rejection the latest attempt threw
  bool retried_ = false;
  bool nested_retried_ = false;  // in the latest attempt
  stop_reason why_stopped_ = stop_reason::none;
  std::optional<ending> cause_;  // what the try before this one threw
  std::set<duration> expiries_told_;
};

}  // namespace
}  // namespace simulation::model

simulation::trace simulation::predict(const scenario& plan, const trace& actual) {
  model::world all(plan, actual);
  for (const step& next : plan.steps) {
    for (const meddling& what : next.meddlings) all.meddle(what);
    all.pass(next.pause);
    model::call(all, next.call).make();
    all.inspect();
  }
  all.finish_agenda();
  all.inspect();
  return std::move(all.seen);
}
