// A call, or the inner part of one, as a thread pool's task. It owns all that it needs.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "seawall/engine/blocking_driver.hpp"
#include "seawall/engine/owned_call.hpp"
#include "seawall/policies/thread_pool/thread_pool.hpp"

namespace seawall::detail {

/// The slots that a job uses. Its own pool stays the pipeline's alone, so that dropping the pipeline shuts
/// it down; the pool's layer passes a call through when its slot is empty.
struct job_stack : policy_stack {
  SEAWALL_COLD job_stack(const machine_parts& parts, std::size_t pool_slot)
      : policy_stack(parts.shared.env, parts.plan.count) {
    for (std::size_t index = 0; index < parts.plan.count; ++index) {
      const bool used = index >= parts.floor || index == parts.plan.classifier_position;
      if (used && index != pool_slot) slots[index] = parts.shared.slots[index];
    }
  }
};

template <class R>
class pool_job : public pool_task {
 public:
  /// Runs the layers from `parts.floor` inwards, but for the one at `pool_slot`.
  pool_job(call_scope& origin, const machine_parts& parts, std::size_t pool_slot,
           shared_function<R(context&)> work)
      : shared_(parts, pool_slot),
        inherited_(origin),
        cells_(parts.plan),
        work_(std::move(work)),
        driver_(origin.env, inherited_.options(), result_,
                {parts.plan, shared_, cells_.data(), &operation_, parts.floor}) {}

  void run() noexcept override {
    // A job always has options, so work that expired in the queue stops at its first gate or attempt.
    const std::exception_ptr error = exception_from([&] { driver_.run(call().start()); });
    if (error) callers_code_threw(call(), error);
    ended_late_ = call().out_of_time();
    work_ = {};
  }

  [[nodiscard]] call_machine& call() noexcept { return driver_.call; }
  [[nodiscard]] bool ended_late() const noexcept { return ended_late_; }

 protected:
  ~pool_job() = default;

 private:
  job_stack shared_;
  owned_options inherited_;
  owned_cells cells_;
  shared_function<R(context&)> work_;
  operation_ref<R> operation_{&work_};
  outcome<R> result_ = outcome_access::make<R>();
  blocking_driver driver_;
  bool ended_late_ = false;
};

/// A whole call that nobody waits for.
template <class R>
struct submitted_job final : pool_job<R> {
  using pool_job<R>::pool_job;

  void finish() noexcept override { end_call(this->call()); }
};

template <class R>
std::optional<rejection> submit_to_pool(const policy_stack& shared, const call_plan& plan,
                                        const call_options& options, shared_function<R(context&)> work) {
  typed_record<void> record;
  frame call(*shared.env, record, &options);
  if (options.parent != nullptr) call.scope().own_notes();  // it outlives the attempt
  if (call.may_go_on() && begin_call(call)) {
    const auto job = std::make_shared<submitted_job<R>>(
        call.scope(), machine_parts{plan, shared, nullptr, nullptr}, plan.first_hand_off, std::move(work));
    job->call().scope().share_notes(call.scope());
    const std::optional<errc> refusal =
        static_cast<pool_rule*>(shared.slots[plan.first_hand_off].get())->queue().push(job);
    if (!refusal) return std::nullopt;
    call.speak_for(plan.first_hand_off);
    call.refuse({*refusal});
  }
  end_call(call);
  return rejection{record.code};
}

}  // namespace seawall::detail
