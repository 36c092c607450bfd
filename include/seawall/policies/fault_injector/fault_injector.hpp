// Fault injection: makes a share of calls slow, or fail, or give a result of your choice, as if the
// dependency had. Switched off, it costs a call one load.
//
//     seawall::fault_injector faults({.error_rate = 0.1, .enabled = false});
//     auto reads = seawall::pipeline_builder("reads").retry().timeout(1s).with(faults).build();
//     faults.enable();
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "seawall/core/policy.hpp"
#include "seawall/engine/call_machine.hpp"

namespace seawall {

/// What an injected error is, unless the options name another.
class injected_error : public std::runtime_error {
 public:
  injected_error() : std::runtime_error("seawall: injected error") {}
};

/// Each rate is a share of calls, from 0 to 1. A call may get latency and then an error or a result.
struct fault_options {
  /// These calls throw `error` in place of running the operation.
  double error_rate = 0;

  /// Every such call gets this same object. If null, an `injected_error`.
  std::exception_ptr error{};

  /// These calls return the injector's result in place of running the operation.
  double result_rate = 0;

  /// These calls first wait for `latency`, or for a time between that and `max_latency`.
  double latency_rate = 0;
  any_duration latency{};
  std::optional<any_duration> max_latency{};

  /// Gives the nth call the same faults in every run. If unset, the draws are the pipeline's.
  std::optional<std::uint64_t> seed{};

  bool enabled = true;
};

/// Options are named after the builder's member.
using inject_faults_options = fault_options;

struct fault_injector_snapshot {
  bool enabled = false;
  std::int64_t calls = 0;  ///< that have come while it was enabled
  std::int64_t errors = 0;
  std::int64_t results = 0;
  std::int64_t delays = 0;
};

namespace detail {

/// What one call is to meet.
struct fault {
  enum class ending : std::uint8_t { none, error, result };

  /// A wait this long is a hang, which ends when the injector stops giving them.
  static constexpr duration hang = std::chrono::hours(24);

  duration latency{};
  ending end = ending::none;
};

class fault_source : public idle_when_healthy {
 public:
  using options_type = fault_options;

  fault_source(const fault_options& options, bool has_result) : has_result_(has_result) {
    reconfigure(options);
  }

  SEAWALL_COLD static void check(const fault_options& options) {
    check_between("inject_faults.error_rate", options.error_rate, 0.0, 1.0);
    check_between("inject_faults.result_rate", options.result_rate, 0.0, 1.0);
    check_between("inject_faults.error_rate + result_rate", options.error_rate + options.result_rate, 0.0,
                  1.0);
    check_between("inject_faults.latency_rate", options.latency_rate, 0.0, 1.0);
    check_at_least<duration>("inject_faults.latency", options.latency,
                             duration(options.latency_rate > 0 ? 1 : 0));
    if (options.max_latency) {
      check_at_least<duration>("inject_faults.max_latency", *options.max_latency, options.latency);
    }
  }

  void reconfigure(const fault_options& options) { take_on(options, true); }

  /// For a registry. The switch and a seed's sequence are state, and stay unless their own option changes.
  void reload(const fault_options& options) { take_on(options, false); }

  void enable(bool on) noexcept {
    enabled_.store(on);
    end_hangs();
  }

  [[nodiscard]] bool is_enabled() const noexcept { return enabled_.load(); }

  SEAWALL_INLINE bool quick_enter(const quick_call& /*call*/, quick_note& /*note*/) const noexcept {
    return !is_enabled();
  }

  SEAWALL_NOINLINE fault draw(const environment& env) noexcept {
    const std::lock_guard lock(mutex_);
    random_stream random = options_.seed ? seeded_stream(*options_.seed, draws_++) : env.next_stream();
    const double ends = random.share();
    const double waits = random.share();
    fault drawn;
    ++seen_.calls;
    if (ends < options_.error_rate) {
      drawn.end = fault::ending::error;
      ++seen_.errors;
    } else if (ends < options_.error_rate + options_.result_rate) {
      drawn.end = fault::ending::result;
      ++seen_.results;
    }
    if (waits < options_.latency_rate) {
      const duration most = options_.max_latency.value_or(options_.latency);
      drawn.latency = duration(random.between(options_.latency.count(), most.count()));
      ++seen_.delays;
    }
    return drawn;
  }

  /// False if hangs have ended since the call drew its own.
  bool join_hang(waiter& place) noexcept {
    const std::lock_guard lock(mutex_);
    place.queued = gives_hangs();
    if (place.queued) hanging_.push_back(place);
    return place.queued;
  }

  /// False if it comes too late: `granted` is on its way.
  bool leave_hang(waiter& place) noexcept {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(place.queued, false)) return false;
    hanging_.erase(place);
    return true;
  }

  /// Null only in a build without exceptions.
  [[nodiscard]] std::exception_ptr error() const noexcept {
    const std::lock_guard lock(mutex_);
    return options_.error;
  }

  [[nodiscard]] fault_injector_snapshot snapshot() const noexcept {
    const std::lock_guard lock(mutex_);
    fault_injector_snapshot seen = seen_;
    seen.enabled = is_enabled();
    return seen;
  }

 private:
  SEAWALL_COLD void take_on(fault_options options, bool afresh) {
    check(options);
    if (options.result_rate > 0 && !has_result_) {
      bad_option("inject_faults.result_rate", to_text(options.result_rate).data(),
                 "0, as the injector has no result");
    }
    if (!options.error) options.error = std::make_exception_ptr(injected_error());
    // The old error is the user's, so it is destroyed after the lock has gone.
    std::unique_lock lock(mutex_);
    std::swap(options_, options);
    if (afresh || options_.seed != options.seed) draws_ = 0;
    if (afresh || options_.enabled != options.enabled) enabled_.store(options_.enabled);
    lock.unlock();
    end_hangs();
  }

  [[nodiscard]] bool gives_hangs() const noexcept {
    return is_enabled() && options_.latency_rate > 0 &&
           options_.max_latency.value_or(options_.latency) >= fault::hang;
  }

  SEAWALL_COLD void end_hangs() noexcept {
    intrusive_list<waiter> freed;
    {
      const std::lock_guard lock(mutex_);
      while (!hanging_.empty() && !gives_hangs()) {
        waiter& place = hanging_.pop_front();
        place.queued = false;
        freed.push_back(place);
      }
    }
    while (!freed.empty()) freed.pop_front().granted();
  }

  const bool has_result_;
  atomic<bool> enabled_{false};
  mutable std::mutex mutex_;
  fault_options options_;
  std::uint64_t draws_ = 0;
  fault_injector_snapshot seen_;
  intrusive_list<waiter> hanging_;
};

struct fault_layer : pass_through {
  using memory = fault;

  /// Puts the injector's result in the outcome. Throws what copying it throws.
  using result_giver = void (*)(call_machine&);

  static step enter(call_machine& call, result_giver give_result);
  static step resume(call_machine& call, result_giver give_result);

  static step leave(call_machine& call) {
    call.attempt_is_timed = false;
    return step::outward;
  }

  static bool withdraw(call_machine& call) noexcept {
    return call.remembered<memory>().latency < fault::hang ||
           call.state<fault_source>().leave_hang(call.place());
  }
};

template <class Result>
struct fault_rule;

template <class Result, class R>
struct typed_fault_layer : fault_layer {
  template <class Given, bool Explain>
  static constexpr bool fits() noexcept {
    constexpr bool converts =
        std::is_void_v<Result> || usable_as<std::add_lvalue_reference_t<const Result>, R>;
    static_assert(!Explain || converts,
                  "seawall: the injected result cannot stand in for this call's result R. It must be a value "
                  "that converts to R");
    return converts;
  }

  static step enter(call_machine& call) { return fault_layer::enter(call, &give_result); }
  static step resume(call_machine& call, wake /*how*/) { return fault_layer::resume(call, &give_result); }

  static void give_result([[maybe_unused]] call_machine& call) {
    if constexpr (!std::is_void_v<Result>)
      outcome_access::store<R>(call.result, [&]() -> R { return call.state<fault_rule<Result>>().result; });
  }
};

template <class Result>
struct fault_rule : fault_source {
  template <class R, class Find>
  using layer_type = typed_fault_layer<Result, R>;

  fault_rule(const fault_options& options, Result given)
      : fault_source(options, true), result(std::move(given)) {}

  const Result result;
};

template <>
struct fault_rule<void> : fault_source {
  template <class R, class Find>
  using layer_type = typed_fault_layer<void, void>;

  explicit fault_rule(const fault_options& options) : fault_source(options, false) {}
};

}  // namespace detail

/// `Result` is the type of the value that it can inject, or void. Copies share one switch, one set of options
/// and one sequence of draws. Thread-safe.
template <class Result = void>
class fault_injector : public detail::policy_handle<detail::fault_rule<Result>> {
  using handle = detail::policy_handle<detail::fault_rule<Result>>;

 public:
  explicit fault_injector(const fault_options& options = {})
    requires std::is_void_v<Result>
      : handle(detail::share<detail::fault_rule<Result>>(options)) {}

  /// `result` must convert to the result of every call on the pipeline, and is classified like one.
  template <std::convertible_to<Result> Given>
  fault_injector(const fault_options& options, Given&& result)
      : handle(detail::share<detail::fault_rule<Result>>(options, std::forward<Given>(result))) {}

  /// These apply from the next call on. One that is waiting keeps the faults that it has drawn, but `disable`
  /// ends a hang: a wait of a day or more.
  void enable() const noexcept { this->rule().enable(true); }
  void disable() const noexcept { this->rule().enable(false); }

  /// Replaces all options, `enabled` too, and starts a seed's sequence afresh. Bad ones change nothing.
  void reconfigure(const fault_options& options) const { this->rule().reconfigure(options); }

  [[nodiscard]] fault_injector_snapshot snapshot() const noexcept { return this->rule().snapshot(); }
};

template <class Result>
fault_injector(const fault_options&, Result) -> fault_injector<Result>;

}  // namespace seawall

#ifndef SEAWALL_SEPARATE_COMPILATION
#include "seawall/policies/fault_injector/layer.ipp"
#endif
