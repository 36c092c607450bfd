// Handing the inside of a call to a thread pool, and walking away from it.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "seawall/core/parker.hpp"
#include "seawall/pipeline/blocking_driver.hpp"
#include "seawall/pipeline/owned_call.hpp"
#include "seawall/policies/thread_pool.hpp"

namespace seawall::detail {

/// An owned call as a pool's task.
template <class R, class F, class Classifier, class Layers>
class pool_job : public pool_task, public owned_call<R, F, Classifier, Layers> {
 public:
  using owned_call<R, F, Classifier, Layers>::owned_call;

  void run() noexcept override {
    frame& call = frame_of(this->ctx);
    const blocking_driver<R, F, Classifier> driver{
        this->ctx, this->result, *this->callable, {&this->classifier}};
    // An owned call always has options, so work that expired in the queue stops at its first gate or attempt.
    const std::exception_ptr error = exception_from([&] { return driver.run(Layers{}, this->slots.data()); });
    if (error) callers_code_threw(call, error);
    ended_late = call.env.time.has_reached(call.bound.deadline);
    this->callable.reset();
  }

  bool ended_late = false;

 protected:
  ~pool_job() = default;
};

/// The inner part of a call starts from what the outer part knows. Its caller reports the deadline they
/// share.
inline void branch_off(const frame& call, frame& inner) noexcept {
  inner.result = call.result;
  inner.attempt.store(call.result.attempts, relaxed);
  inner.reported_expiry = inner.bound.deadline;
}

/// The inner part is out of time, or its caller cancelled. `ran` is whether it may have made an attempt.
SEAWALL_COLD void end_unfinished(frame& call, bool ran) {
  const bool unsent = !ran || call.result.judged == verdict_kind::not_sent;
  call.result.judge(
      verdict_access::make(unsent ? verdict_kind::not_sent : verdict_kind::transient, {}, !ran));
  call.time_out();
}

/// The caller stops waiting for an inner part that has not ended.
SEAWALL_COLD void walk_away(frame& call, work_queue& queue, pool_task& task, const frame& inner) {
  const bool ran = !queue.withdraw(task);
  call.result.attempts = inner.attempt.load(relaxed);
  call.result.maybe_applied = call.result.maybe_applied || ran;
  end_unfinished(call, ran);
}

/// Takes over the result of an inner part that has ended. If it ended late, the caller fares as if it had
/// walked away, so the result does not depend on which of the two threads was quicker.
template <class R>
void take_over(frame& call, outcome<R>& result, outcome<R>& inner, bool ended_late) {
  typed_record<R>& from = outcome_access::record(inner);
  const bool ran = from.attempts != call.result.attempts;
  call.result = from;
  if (from.has_value) {
    const std::exception_ptr error = exception_from(
        [&] { outcome_access::record(result).store([&]() -> R { return from.box->take(); }); });
    typed_record<R>::drop(from);
    if (error) callers_code_threw(call, error);
  }
  if (ended_late) end_unfinished(call, ran);
}

template <class R, class F, class Classifier, class Layers>
struct awaited_job final : pool_job<R, F, Classifier, Layers> {
  using pool_job<R, F, Classifier, Layers>::pool_job;

  void finish() noexcept override { caller.complete(); }

  parker caller;
};

template <class Inside, class R, class F, class Classifier>
bool run_in_pool(const slot* pool, context& ctx, outcome<R>& result, F& callable,
                 classifier_ref<Classifier> classify) {
  frame& call = frame_of(ctx);
  if (!may_start(call)) return false;

  using job_type = awaited_job<R, decltype(owned_copy(callable)), Classifier, Inside>;
  std::shared_ptr<job_type> job;
  const std::exception_ptr error = exception_from(
      [&] { job = std::make_shared<job_type>(call, owned_copy(callable), pool + 1, classify); });
  if (error) return callers_code_threw(call, error);
  branch_off(call, frame_of(job->ctx));

  work_queue& queue = state_in<pool_rule>(pool).queue();
  if (const std::optional<errc> refusal = queue.push(job)) {
    call.refuse({*refusal});
    return false;
  }
  block(call, job->caller, call.bound.deadline, waiting_for::work);
  if (job->caller.completed()) {
    take_over(call, result, job->result, job->ended_late);
  } else {
    walk_away(call, queue, *job, frame_of(job->ctx));
  }
  return call.result.ok();
}

/// A whole call that nobody waits for.
template <class R, class F, class Classifier, class Layers>
struct submitted_job final : pool_job<R, F, Classifier, Layers> {
  using pool_job<R, F, Classifier, Layers>::pool_job;

  void finish() noexcept override { end_call(frame_of(this->ctx)); }
};

template <class R, class Layers, class F, class Classifier>
std::optional<rejection> submit_to_pool(const slot* pool, const environment& env, const call_options& options,
                                        F callable, const slot* first, classifier_ref<Classifier> classify) {
  typed_record<void> record;
  const context origin(env, record, &options);
  frame& call = frame_of(origin);
  if (call.may_go_on()) {
    const std::optional<errc> refusal =
        state_in<pool_rule>(pool).queue().push(std::make_shared<submitted_job<R, F, Classifier, Layers>>(
            call, std::move(callable), first, classify));
    if (!refusal) return std::nullopt;
    call.refuse({*refusal});
  }
  end_call(call);
  return rejection{record.code};
}

}  // namespace seawall::detail
