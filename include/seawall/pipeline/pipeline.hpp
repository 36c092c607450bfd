// A stack of policies to run calls through. `pipeline_builder` makes one.
//
// One const pipeline serves every result type and every thread. Copies share all state. Like any object it
// must outlive a call on it, so to replace one that is in use, let each caller hold a copy.
#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seawall/core/gate.hpp"
#include "seawall/core/outcome.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/pipeline/blocking_driver.hpp"
#include "seawall/pipeline/misuse.hpp"
#include "seawall/pipeline/operation.hpp"
#include "seawall/pipeline/pool_call.hpp"

namespace seawall {

/// One of the library's policies, or a user's gate.
template <class P>
concept policy = detail::built_in_policy<P> || gate<P>;

namespace detail {
struct pipeline_access;
}

/// `Policies` are listed outermost first, as they were added.
template <policy... Policies>
class pipeline {
 public:
  /// Returns what `callable` returned, a failed status too; rethrows what it threw; or throws
  /// `rejected_error`.
  template <operation F>
  SEAWALL_INLINE result_of<F> call(F&& callable) const {
    return run(callable, nullptr).value();
  }

  template <operation F>
  SEAWALL_INLINE result_of<F> call(F&& callable, const call_options& options) const {
    return run(callable, &options).value();
  }

  /// The same as an outcome. A rejection throws nothing, inside or out.
  template <operation F>
  SEAWALL_INLINE outcome<result_of<F>> try_call(F&& callable) const {
    return run(callable, nullptr);
  }

  template <operation F>
  SEAWALL_INLINE outcome<result_of<F>> try_call(F&& callable, const call_options& options) const {
    return run(callable, &options);
  }

  /// Queues the call on the pipeline's first thread pool, and returns at once: with nothing, or with the
  /// reason it was refused. All the other policies run on the pool's thread, whichever side of it they are
  /// listed. The result is dropped; listeners hear of a failure or a refusal as `call_failed`.
  template <operation F>
  std::optional<rejection> submit(F&& callable, const call_options& options = {}) const {
    constexpr bool pooled = detail::has_pool<detail::state_of<Policies>...>;
    static_assert(pooled, "seawall: submit needs a thread pool in the pipeline; add .thread_pool({...})");
    if constexpr (pooled && detail::result_fits<result_of<F>, detail::state_of<Policies>...>) {
      using pool = detail::first_pool<detail::layers<>, detail::state_of<Policies>...>;
      return detail::submit_to_pool<result_of<F>, typename pool::type, std::decay_t<F>>(
          &slots_[pool::index], *env_, options, std::forward<F>(callable), slots_.data(), classifier());
    } else {
      return std::nullopt;
    }
  }

  [[nodiscard]] std::string_view name() const noexcept { return env_->name; }

 private:
  friend detail::pipeline_access;
  using found_classifier = detail::classifier_of<detail::state_of<Policies>...>;
  using classifier_type = typename found_classifier::type;

  pipeline() = default;

  [[nodiscard]] SEAWALL_INLINE detail::classifier_ref<classifier_type> classifier() const noexcept {
    return {slots_.data() + found_classifier::index};
  }

  template <class F>
  SEAWALL_INLINE outcome<result_of<F>> run(F& callable, [[maybe_unused]] const call_options* options) const {
    using result_type = result_of<F>;
    outcome<result_type> result = detail::outcome_access::make<result_type>();
    if constexpr (detail::call_fits<result_type, F, detail::state_of<Policies>...>) {
      context ctx(*env_, detail::outcome_access::record(result), options);
      const detail::blocking_driver<result_type, F, classifier_type> driver{ctx, result, callable,
                                                                            classifier()};
      driver.run(detail::layers<detail::state_of<Policies>...>{}, slots_.data());
      detail::end_call(detail::frame_of(ctx));
    }
    return result;
  }

  std::shared_ptr<const detail::environment> env_;
  std::array<detail::slot, sizeof...(Policies)> slots_;
};

namespace detail {

struct pipeline_access {
  template <class Pipeline, class Blueprint>
  static Pipeline build(const Blueprint& plan) {
    Pipeline built;
    built.env_ = plan.build(built.slots_.data());
    return built;
  }

  template <class Pipeline, class F>
  SEAWALL_INLINE static outcome<result_of<F>> run(const Pipeline& policies, F& callable,
                                                  const call_options* options) {
    return policies.run(callable, options);
  }
};

}  // namespace detail
}  // namespace seawall
