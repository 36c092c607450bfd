// A handle to one of a registry's pipelines. Each call starts on the configuration that is in force, and
// finishes on it. It serves every result type, and blocking, callback and coroutine callers.
//
// Copies share all state. Thread-safe. It may outlive its registry, and a call may outlive it.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seawall/pipeline/async_call.hpp"
#include "seawall/registry/subscription.hpp"

namespace seawall {

class registry;

namespace detail {

/// A blocking call, on a machine from its start.
template <class R>
SEAWALL_NOINLINE outcome<R> run_planned(const planned_pipeline& target, const operation_ref<R>& operation,
                                        const call_options* options) {
  constexpr std::size_t local_size = 1024;
  alignas(std::max_align_t) std::array<std::byte, local_size> local;
  const heap_array<std::byte> spilled(target.plan->cell_bytes() > local_size ? target.plan->cell_bytes() : 0);
  std::byte* const cells = spilled.data() != nullptr ? spilled.data() : local.data();

  outcome<R> result = outcome_access::make<R>();
  blocking_driver driver(*target.shared->env, options, result,
                         {*target.plan, *target.shared, cells, &operation});
  driver.run_from_start();
  end_call(driver.call);
  return result;
}

}  // namespace detail

/// `Code` are the policies of the builder that was given to `registry::get`. They stand outside the
/// configured ones.
template <policy... Code>
class configured_pipeline {
 public:
  /// See `pipeline::call`.
  template <operation F>
  result_of<F> call(F&& callable) const {
    return run<outcome<result_of<F>>>(callable, nullptr).value();
  }

  template <operation F>
  result_of<F> call(F&& callable, const call_options& options) const {
    return try_call(callable, options).value();
  }

  /// See `pipeline::try_call`.
  template <operation F>
  outcome<result_of<F>> try_call(F&& callable) const {
    return run<outcome<result_of<F>>>(callable, nullptr);
  }

  template <operation F>
  outcome<result_of<F>> try_call(F&& callable, const call_options& options) const {
    return run<outcome<result_of<F>>>(callable, &options);
  }

  /// See `pipeline::submit`. Throws `std::invalid_argument` unless the handle has a thread pool.
  template <operation F>
  std::optional<rejection> submit(F&& callable, const call_options& options = {}) const {
    using result = result_of<F>;
    const detail::planned_pipeline target = planned<result>();
    if (target.plan->first_hand_off == target.plan->count) {
      detail::raise(
          std::invalid_argument("seawall: submit needs a handle that was got with {.thread_pool = true}"));
    }
    return detail::submit_to_pool<result>(
        *target.shared, *target.plan, options,
        detail::own_operation<result, std::decay_t<F>>(std::forward<F>(callable)));
  }

  [[nodiscard]] std::string_view name() const noexcept { return binding_->name(); }

 private:
  friend registry;
  friend detail::pipeline_access;

  explicit configured_pipeline(std::shared_ptr<const detail::binding> bound) noexcept
      : binding_(std::move(bound)) {}

  template <class R>
  [[nodiscard]] detail::planned_pipeline planned() const {
    if constexpr (detail::call_fits<R, void, detail::state_of<Code>...>) {
      return detail::assembly::planned<R, detail::state_of<Code>...>(binding_->current());
    } else {
      detail::explain_misuse<R, void, detail::state_of<Code>...>();
    }
  }

  template <class Outcome, class F>
  Outcome run(F& callable, const call_options* options) const {
    using result = result_of<F>;
    if constexpr (std::is_function_v<F>) {
      F* pointer = &callable;
      return run<Outcome>(pointer, options);
    } else if constexpr (std::is_same_v<F, detail::operation_ref<result>>) {
      return detail::run_planned<result>(planned<result>(), callable, options);
    } else {
      detail::operation_ref<result> erased(std::addressof(callable));
      return run<Outcome>(erased, options);
    }
  }

  std::shared_ptr<const detail::binding> binding_;
};

// Whether it has a thread pool is known only when a call starts.
template <class... Code>
struct detail::pipeline_traits<configured_pipeline<Code...>> : pipeline_traits<pipeline<Code...>> {
  template <bool Blocks>
  static constexpr bool may_run = Blocks || !has_pool<state_of<Code>...>;
};

}  // namespace seawall
