// Drives a call machine without blocking: attempts complete later, and waits are timers.
//
// Whatever happens to a call (its attempt ends, a permit comes, a timer fires, its caller cancels) sets a bit
// in one word. The thread that also sets `running` drives the call until no bit is left, and any other leaves
// its news to that one. So a call takes no lock, and what completes inline is handled by a loop, not by
// recursion. A call owns itself from its first wait to its end.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "seawall/core/scheduler.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/engine/call_machine.hpp"
#include "seawall/engine/owned_call.hpp"
#include "seawall/policies/thread_pool/thread_pool.hpp"

namespace seawall::detail {

class race;

/// Where a branch leaves a call: it runs the layers inside the one that `call` has reached.
struct fork_point {
  call_machine& call;
  shared<race> contest;
};

class async_driver : public resumable, public std::enable_shared_from_this<async_driver>, driver_waiter {
 public:
  /// Returns whether the call has ended already, in which case `conclude` is left to the caller, who
  /// holds the call.
  [[nodiscard]] bool start() noexcept {
    const uncancellable_thread meanwhile;
    due_ = is_branch() || begin_call(call) ? begin() : action::finish;
    return drive();
  }

  /// Drives the call on this thread, unless another is doing so. The caller holds the call.
  void run(unsigned events) final {
    if ((events & for_scheduler) != 0) return signal(timer_fired);
    if ((events_.fetch_or(events | running) & running) != 0) return;
    const uncancellable_thread meanwhile;
    if (drive()) conclude(!abandoned_.load());
  }

  /// From any thread.
  void cancel() noexcept {
    call.scope().called_off.store(true);
    signal(look_again);
  }

  /// Cancels the call here and now. Its caller is gone, and perhaps its scheduler.
  void abandon() noexcept override { call_off(true); }

  /// Cancels the call on this thread.
  void call_off(bool for_good) noexcept {
    call.scope().called_off.store(true);
    if (for_good) abandoned_.store(true);
    run(look_again);
  }

  /// Once for each attempt, when its result has been set. From any thread that holds the call.
  void attempt_completed() noexcept { scheduler_ == nullptr ? run(completed) : signal(completed); }

  // The result of an attempt that gave no value. Null means that it was dropped.
  void set_error(std::exception_ptr error) noexcept { error_ = std::move(error); }

  [[nodiscard]] bool is_abandoned() const noexcept { return abandoned_.load(); }

  /// Null for a blocking call.
  static async_driver* of(const call_machine& machine) noexcept {
    return machine.scope().is_async ? static_cast<async_driver*>(&machine.place()) : nullptr;
  }

  // For a hedge.

  /// A branch whose attempts are of this call's form. Null if they run in a thread pool.
  virtual std::shared_ptr<async_driver> fork(const fork_point& /*from*/) { return nullptr; }

  /// Whether an attempt that has been cancelled may go on after its call has ended.
  [[nodiscard]] virtual bool attempts_stand_alone() const noexcept { return false; }

  void launch() {
    if (start()) conclude(true);
  }

  /// When to look at a branch that is waiting, if no news comes first.
  [[nodiscard]] time_point wakes_at() const noexcept {
    return phase_ == phase::awaiting_grant ? never : call.wait_limit();
  }

  [[nodiscard]] waiting_for awaits() const noexcept { return awaits_; }

  [[nodiscard]] call_machine& machine() noexcept { return call; }

 protected:
  enum : unsigned {
    completed = 1,
    permitted = 2,
    timer_fired = 4,
    look_again = 8,
    posted = 16,
    running = 32,
    for_scheduler = 64,  // a timer on a manual clock has fired, and the call must go on elsewhere
  };

  template <class R>
  async_driver(planned_pipeline target, const call_options& options, outcome<R>& result,
               const void* operation)
      : shared_(std::move(target.shared)),
        inherited_(scope_of(plain_context(*shared_->env, &options))),
        scheduler_(options.scheduler ? inherited_.adopt(options.scheduler) : shared_->env->scheduler.get()),
        cells_(*target.plan),
        call(*shared_->env, inherited_.options(), result, {*target.plan, *shared_, cells_.data(), operation},
             *this) {
    call.scope().is_async = true;
    if (options.parent == nullptr) return;
    call_scope& parent = scope_of(*options.parent);
    news_for_parent_ = parent.children().news;
    call.scope().notes.store(parent.notes_for_child(&call.scope()), relaxed);
  }

  /// A branch. It keeps an async call alive, and a blocking one waits for it to end.
  template <class R>
  async_driver(call_machine& from, outcome<R>& result)
      : shared_(shared_with_branch(from)),
        inherited_(from.scope()),
        scheduler_(of(from) == nullptr ? nullptr : of(from)->scheduler_),
        cells_(from.parts().plan),
        call(from.env(), inherited_.options(), result,
             {from.parts().plan, *shared_, cells_.data(), from.parts().operation, from.depth() + 1}, *this) {
    call.scope().is_async = true;
    branch_off(from, call);
    call.keeps_late_values = from.keeps_late_values;
  }

  // This may be the last owner of a pool. Work left there may be waiting for a timer that this thread fires.
  ~async_driver() {
    if (is_branch()) return;
    const call_plan& plan = call.parts().plan;
    if (plan.first_hand_off == plan.count) return;
    const workers::dropper drop = static_cast<pool_rule*>(shared_->slots[plan.first_hand_off].get())->dropper();
    drop(std::move(shared_));
  }

  virtual action begin() noexcept = 0;

  /// Starts the operation, which leads to one `attempt_completed`, perhaps inside.
  virtual void start_attempt() noexcept = 0;

  /// At most once for each attempt, before its stop token fires.
  virtual void interrupt_attempt() noexcept {}

  /// Lets go of the operation, and hands over the outcome if `deliver` says so.
  virtual void conclude(bool deliver) = 0;

  void use_scheduler(scheduler& loop) noexcept { scheduler_ = &loop; }

 private:
  enum class phase : std::uint8_t { acting, attempting, interrupted, awaiting_grant };

  struct on_stop {
    async_driver* driver;
    void operator()() const noexcept { driver->signal(look_again); }
  };

  static std::shared_ptr<const policy_stack> shared_with_branch(const call_machine& from) {
    const policy_stack& shared = from.parts().shared;
    if (async_driver* const parent = of(from)) return {parent->shared_from_this(), &shared};
    return {shared.env.as_shared_ptr<environment>(), &shared};
  }

  [[nodiscard]] bool is_branch() const noexcept { return call.parts().floor != 0; }

  void prepare(waiting_for reason) noexcept override { awaits_ = reason; }

  // A permit comes from inside another call, which must not be made to run this one.
  void granted() noexcept override {
    if (awaits_ == waiting_for::work && scheduler_ == nullptr) return shared_from_this()->run(permitted);
    signal(permitted);
  }

  /// Has the scheduler drive the call.
  void signal(unsigned events) noexcept {
    // News for a call that is being driven needs no task.
    unsigned seen = events_.load();
    while ((seen & running) != 0) {
      if (events_.compare_exchange_weak(seen, seen | events)) return;
    }
    const std::shared_ptr<async_driver> held = shared_from_this();  // the news may end the call
    if ((events_.fetch_or(events | posted) & (running | posted)) != 0) return;
    const uncancellable_thread meanwhile;
    const scheduler::task next_step(held, 0);
    const auto post = [&] {
      if (scheduler_ != nullptr) return scheduler_->post(next_step);
      post_task(call.env().time.timers(), call.now(), next_step);
    };
    if (abandoned_.load() || exception_from(post)) next_step();
  }

  /// Returns whether the call has ended. It then stays marked as running, so all later news is dropped.
  bool drive() noexcept {
    for (;;) {
      if (events_.load() != running) news_ |= events_.exchange(running);
      if (due_ == action::finish) break;
      const bool moved = due_ == action::attempt ? step_attempt() : step_wait();
      if (moved) continue;
      if (!self_) self_ = shared_from_this();
      unsigned idle = running;
      if (events_.compare_exchange_strong(idle, 0)) return false;
    }
    on_stop_.reset();
    if (breakdown_ && call.result.code == errc::cancelled) call.replace_with(breakdown_);
    call.scope().release_resources();
    if (!is_branch()) end_call(call, news_for_parent_.operator->());
    self_.reset();  // whoever drives holds the call too
    return true;
  }

  // These return false when there is nothing to do until more news comes.

  bool step_attempt() {
    if (phase_ == phase::acting) {
      phase_ = phase::attempting;
      start_attempt();
    } else if (take(completed)) {
      stop_watching();
      const std::exception_ptr error = std::exchange(error_, nullptr);
      due_ = error || call.result.has_value ? call.attempt_ended(error) : call.attempt_dropped();
    } else if (phase_ == phase::interrupted) {
      return abandoned_.load() && drop_attempt();
    } else if (const bool cancelled = call.cancelled(); cancelled || call.out_of_time()) {
      phase_ = phase::interrupted;
      timer_.reset();
      if (!abandoned_.load() || !drop_attempt()) interrupt_attempt();
      call.scope().interrupt(cancelled ? interruption::cancellation : interruption::deadline);
    } else {
      return !watch(call.deadline());
    }
    return true;
  }

  bool step_wait() {
    wake how = phase_ == phase::awaiting_grant ? wake::granted_late : wake::granted;
    if (!take(permitted)) {
      if (phase_ == phase::awaiting_grant) {
        if (abandoned_.load()) static_cast<void>(call.withdraw());  // a hedge passes that on to its branches
        return false;
      }
      const time_point limit = call.wait_limit();
      if (!call.cancelled() && !call.env().time.has_reached(limit)) return !watch(limit);
      if (!call.withdraw()) {
        phase_ = phase::awaiting_grant;
        return false;
      }
      how = wake::withdrawn;
      // Work in a pool hears of `cancel` and `abandon` in no other way.
      if (call.cancelled()) call.scope().interrupt(interruption::cancellation);
    }
    stop_watching();
    due_ = call.resume(how);
    return true;
  }

  /// For an abandoned call: ends the attempt by force, if this kind can be. Returns whether it did.
  virtual bool drop_attempt() noexcept { return false; }

  /// Arranges for news when `limit` comes or the caller cancels. False if the call must be looked at again.
  bool watch(time_point limit) noexcept {
    const std::stop_token& stop = inherited_.options()->stop;
    if (!on_stop_ && stop.stop_possible()) on_stop_.emplace(stop, on_stop{this});
    if (take(timer_fired)) timer_.reset();  // it was early
    if (timer_) return true;
    // A call that cannot have its timer is cancelled, and that exception is its result.
    breakdown_ = exception_from([&] { set_timer(limit); });
    if (breakdown_) call.scope().called_off.store(true);
    // Looked at second: a manual clock that has passed the limit meanwhile would not fire the timer.
    return !breakdown_ && !call.env().time.has_reached(limit);
  }

  void set_timer(time_point limit) {
    clock_services& time = call.env().time;
    if (scheduler_ != nullptr && time.is_real()) {
      // Even a wait with no limit has a timer, so that the loop knows of the call, and can abandon it.
      if (limit == never && due_ == action::attempt) return;
      const auto delay = smaller<duration>(until(time.now(), limit), std::chrono::hours(24));
      timer_ = scheduler_->set_timer(delay, {weak_from_this(), timer_fired});
    } else if (limit != never) {
      const scheduler::task fired(weak_from_this(), scheduler_ == nullptr ? timer_fired : for_scheduler);
      timer_ = std::make_unique<queued_task>(time.timers(), limit, fired);
    }
  }

  void stop_watching() noexcept {
    phase_ = phase::acting;
    timer_.reset();
  }

  bool take(unsigned event) noexcept { return (std::exchange(news_, news_ & ~event) & event) != 0; }

  std::shared_ptr<const policy_stack> shared_;
  owned_options inherited_;
  scheduler* scheduler_;
  owned_cells cells_;

 protected:
  call_machine call;

 private:
  shared<atomic<unsigned>> news_for_parent_;
  std::shared_ptr<async_driver> self_;
  std::unique_ptr<scheduler::timer> timer_;
  std::optional<std::stop_callback<on_stop>> on_stop_;
  std::exception_ptr error_;
  std::exception_ptr breakdown_;
  atomic<unsigned> events_{running};
  unsigned news_ = 0;  // taken from `events_`, and not yet acted on
  atomic<bool> abandoned_{false};
  action due_ = action::finish;
  phase phase_ = phase::acting;
  waiting_for awaits_ = waiting_for::time;
};

}  // namespace seawall::detail
