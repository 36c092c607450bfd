// One call's way in through a pipeline's layers and out again. The machine never blocks and never runs the
// operation: it returns the next action, a driver carries that out, and tells it what came of it. So
// blocking, callback and coroutine callers share every rule, and the stack does not grow with attempts or
// layers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include "seawall/core/gate.hpp"
#include "seawall/core/outcome.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/engine/call_steps.hpp"
#include "seawall/engine/frame.hpp"
#include "seawall/engine/policy_stack.hpp"

namespace seawall::detail {

class call_machine;

/// Where a layer sends the call.
enum class step : std::uint8_t { inward, outward, wait };

/// What the machine asks of its driver.
enum class action : std::uint8_t { attempt, wait, finish };

/// How a wait ended.
enum class wake : std::uint8_t {
  granted,
  granted_late,  ///< after the limit or a cancellation, when it was too late to withdraw
  withdrawn,
};

struct no_memory {};

/// How one kind of policy takes part in a call. A call that a layer sends inward always comes back to
/// `leave`. This base passes calls straight through.
struct layer {
  using memory = no_memory;  ///< what it keeps in its cell

  virtual step enter(call_machine& /*machine*/) const { return step::inward; }
  virtual step leave(call_machine& /*machine*/) const { return step::outward; }

  /// Takes on a call that entered on the quick path.
  virtual void adopt(call_machine& /*machine*/, quick_note /*note*/) const noexcept {}

  /// A wait is ending without a grant. False if one is on its way all the same; it may then be asked again.
  virtual bool withdraw(call_machine& /*machine*/) const noexcept { return true; }
  virtual step resume(call_machine& /*machine*/, wake /*how*/) const { return step::outward; }

  /// Whether what is inside runs on another thread.
  [[nodiscard]] virtual bool hands_off() const noexcept { return false; }

  /// Whether it runs what is inside as branches.
  [[nodiscard]] virtual bool forks() const noexcept { return false; }

 protected:
  ~layer() = default;
};

/// `type` is the layer of a policy whose state is `State`, in a call that returns `R`. Each layer's header
/// says which it serves.
template <class State, class R>
struct layer_for;

template <class Layer>
inline constexpr Layer layer_instance{};

/// Why `State` cannot be in a call that returns `R`, if it cannot: see misuse.hpp.
enum class misuse {
  none,
  immovable_result,
  classifier,
  fallback,
  injected_result,
  cached_type,
  hedge_without_pool,
  uncopyable_operation,
};

template <class State, class R>
inline constexpr misuse misuse_of = misuse::none;

/// All that a machine knows of the types of a pipeline's policies and of a call's result.
struct call_plan {
  const layer* const* layers;
  std::size_t count;
  /// Where each layer keeps what it must about one call, in bytes. One more entry gives the total.
  const std::size_t* cell_offsets;
  std::size_t classifier_position;  ///< or `count`
  std::size_t first_hand_off;       ///< or `count`
  verdict (*classify)(const slot* slots, const call_record& holding_a_value);

  [[nodiscard]] constexpr std::size_t cell_bytes() const noexcept { return cell_offsets[count]; }
};

/// A pipeline for one result type, with all types erased.
struct planned_pipeline {
  std::shared_ptr<const policy_stack> shared;
  const call_plan* plan;
};

/// The driver's part in a wait.
struct driver_waiter : waiter {
  /// Readies this for one more `granted`.
  virtual void prepare(waiting_for reason) noexcept = 0;

 protected:
  ~driver_waiter() = default;
};

/// What a machine works on. All of it must outlive the machine.
struct machine_parts {
  const call_plan& plan;
  const policy_stack& shared;
  std::byte* cells;
  const void* operation;  ///< an `operation_ref<R>`, for a thread pool to copy
  std::size_t floor = 0;  ///< the layers outside this one belong to another machine
};

class call_machine : public frame {
 public:
  template <class R>
  SEAWALL_INLINE call_machine(const environment& pipeline, const call_options* options, outcome<R>& out,
                              const machine_parts& parts, driver_waiter& place) noexcept
      : frame(pipeline, outcome_access::record(out), options),
        parts_{parts.plan, parts.shared, parts.cells, parts.operation, parts.floor},
        outcome_(&out),
        place_(place) {
    speak_for(parts.floor);
  }

  // For drivers.

  /// Comes before `start` or an attempt's end, for each layer that the quick path is inside.
  void adopt(quick_note note) noexcept {
    here().adopt(*this, note);
    ++depth_;
  }

  SEAWALL_INLINE action start() {
    const step first = depth_ == parts_.plan.count ? step::inward : here().enter(*this);
    return first == step::outward && depth_ == parts_.floor ? action::finish : follow(first);
  }

  /// The operation has thrown `error`, or if that is null, its value is in the outcome.
  action attempt_ended(const std::exception_ptr& error) {
    if (error) {
      attempt_threw(*this, error);
    } else if (scope().reported) {
      end_attempt(*this, *scope().reported);
    } else {
      end_attempt_with_value();
    }
    return go_outward();
  }

  /// The operation will never say how it ended.
  action attempt_dropped() {
    const std::optional<verdict> reported = scope().reported;
    end_attempt(*this, reported && !reported->is_success() ? *reported : verdict::transient(), errc::dropped);
    return go_outward();
  }

  action go_outward() { return follow(step::outward); }

  [[nodiscard]] bool is_waiting() const noexcept { return waiting_; }
  [[nodiscard]] time_point wait_limit() const noexcept { return wait_limit_; }
  [[nodiscard]] bool withdraw() noexcept { return here().withdraw(*this); }

  action resume(wake how) {
    waiting_ = false;
    return follow(here().resume(*this, how));
  }

  // For layers. Each member is about the layer that the call has reached.

  template <class State>
  [[nodiscard]] State& state() const noexcept {
    return *static_cast<State*>(parts_.shared.slots[depth_].get());
  }

  [[nodiscard]] bool has_state() const noexcept { return static_cast<bool>(parts_.shared.slots[depth_]); }

  template <class T>
  void remember(T&& value, std::size_t offset = 0) {
    ::new (cell(offset)) T(std::forward<T>(value));
  }

  template <class T>
  [[nodiscard]] T& remembered(std::size_t offset = 0) const noexcept {
    return *std::launder(static_cast<T*>(cell(offset)));
  }

  template <class R>
  [[nodiscard]] outcome<R>& outcome_as() const noexcept {
    return *static_cast<outcome<R>*>(outcome_);
  }

  /// Judges the value that the outcome holds. Throws what the classifier throws.
  [[nodiscard]] verdict classify() const { return parts_.plan.classify(parts_.shared.slots.data(), result); }

  /// Ends the attempt with the verdict on that value.
  void end_attempt_with_value() {
    verdict judged = verdict::success();
    const std::exception_ptr mistake = exception_from([&] { judged = classify(); });
    mistake ? classifier_threw(*this, mistake) : end_attempt(*this, judged);
  }

  /// What the layer hands to whoever will end its wait. Once for each wait, before `wait_until`.
  waiter& new_place(waiting_for reason) noexcept {
    place_.prepare(reason);
    return place_;
  }

  [[nodiscard]] driver_waiter& place() const noexcept { return place_; }

  /// Cancellation ends the wait too.
  step wait_until(time_point limit) noexcept {
    waiting_ = scope().was_held_up = true;
    wait_limit_ = limit;
    return step::wait;
  }

  /// The budget that the call has last earned into.
  [[nodiscard]] const void*& earned() noexcept { return earned_; }

  [[nodiscard]] const machine_parts& parts() const noexcept { return parts_; }

  bool attempt_is_timed = false;  ///< from a layer that stands in for the dependency

 private:
  [[nodiscard]] const layer& here() const noexcept { return *parts_.plan.layers[depth_]; }
  [[nodiscard]] void* cell(std::size_t offset) const noexcept {
    return parts_.cells + parts_.plan.cell_offsets[depth_] + offset;
  }

  // The call is inside the layers from the floor up to, and not including, `depth_`.
  SEAWALL_NOINLINE action follow(step next) {
    const std::size_t count = parts_.plan.count;
    while (next != step::wait) {
      if (next == step::outward) {
        if (depth_ == parts_.floor) return action::finish;
        --depth_;
        next = here().leave(*this);
        if (next != step::outward) is_repeating = true;
      } else if (depth_ != count && ++depth_ != count) {
        next = here().enter(*this);
      } else if (may_attempt(*this)) {
        count_attempt(*this);
        if (!attempt_is_timed) time_attempt(*this);
        return action::attempt;
      } else {
        next = step::outward;
      }
    }
    return action::wait;
  }

  bool waiting_ = false;  // beside the other flag
  const void* earned_ = nullptr;
  const machine_parts parts_;
  void* const outcome_;
  driver_waiter& place_;
  time_point wait_limit_;
};

/// How a layer finds its rule, unless a per-key table has it.
template <class State>
struct in_slot {
  static State& of(const call_machine& call) noexcept { return call.state<State>(); }
};

}  // namespace seawall::detail
