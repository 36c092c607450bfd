// A stack of policies to run calls through. `pipeline_builder` makes one.
//
// One const pipeline serves every result type and every thread. Copies share all state. Like any object it
// must outlive a call on it, so to replace one that is in use, let each caller hold a copy.
#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seawall/core/gate.hpp"
#include "seawall/core/operation.hpp"
#include "seawall/core/outcome.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/engine/quick_path.hpp"
#include "seawall/pipeline/misuse.hpp"
#include "seawall/policies/thread_pool/job.hpp"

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
    return run<result_of<F>>(callable, nullptr);
  }

  template <operation F>
  SEAWALL_INLINE result_of<F> call(F&& callable, const call_options& options) const {
    return run<result_of<F>>(callable, &options);
  }

  /// The same as an outcome. A rejection throws nothing, inside or out.
  template <operation F>
  SEAWALL_INLINE outcome<result_of<F>> try_call(F&& callable) const {
    return run<outcome<result_of<F>>>(callable, nullptr);
  }

  template <operation F>
  SEAWALL_INLINE outcome<result_of<F>> try_call(F&& callable, const call_options& options) const {
    return run<outcome<result_of<F>>>(callable, &options);
  }

  /// Queues the call on the pipeline's first thread pool, and returns at once: with nothing, or with the
  /// reason it was refused. All the other policies run on the pool's thread, whichever side of it they are
  /// listed. The result is dropped; listeners hear of a failure or a refusal as `call_failed`.
  template <operation F>
  std::optional<rejection> submit(F&& callable, const call_options& options = {}) const {
    constexpr bool pooled = detail::has_pool<detail::state_of<Policies>...>;
    static_assert(pooled, "seawall: submit needs a thread pool in the pipeline; add .thread_pool({...})");
    if constexpr (pooled && detail::call_fits<result_of<F>, void, detail::state_of<Policies>...>) {
      using result = result_of<F>;
      return detail::submit_to_pool<result>(
          *body_.shared, detail::planner<result, detail::state_of<Policies>...>::plan, options,
          detail::own_operation<result, std::decay_t<F>>(std::forward<F>(callable)));
    } else {
      detail::explain_misuse<result_of<F>, void, detail::state_of<Policies>...>();
    }
  }

  [[nodiscard]] std::string_view name() const noexcept { return body_.env->name; }

 private:
  friend detail::pipeline_access;

  pipeline() = default;

  template <class Result, class F, class Options>
  SEAWALL_INLINE Result run(F& callable, [[maybe_unused]] Options options) const {
    if constexpr (std::is_function_v<F>) {
      F* pointer = &callable;
      return run<Result>(pointer, options);
    } else if constexpr (detail::call_fits<result_of<F>, F, detail::state_of<Policies>...>) {
      using path = detail::quick_path<result_of<F>, detail::state_of<Policies>...>;
      return path::template run<Result>(body_, callable, options);
    } else {
      detail::explain_misuse<result_of<F>, F, detail::state_of<Policies>...>();
    }
  }

  detail::pipeline_body<sizeof...(Policies)> body_;
};

namespace detail {

struct pipeline_access {
  template <class Pipeline, class Draft>
  static Pipeline build(const Draft& plan) {
    Pipeline built;
    auto& body = built.body_;
    body.shared = plan.build(body.states.size(), body.states.data());
    body.env = &*body.shared->env;
    body.listening = body.env->hears_successes;
    return built;
  }

  template <class... Policies>
  static const policy_stack& stack_of(const pipeline<Policies...>& policies) noexcept {
    return *policies.body_.shared;
  }

  template <class R, class... Policies>
  static planned_pipeline planned([[maybe_unused]] const pipeline<Policies...>& policies) noexcept {
    if constexpr (call_fits<R, void, state_of<Policies>...>) {
      return {policies.body_.shared, &planner<R, state_of<Policies>...>::plan};
    } else {
      return {};  // the caller has explained the misuse
    }
  }

  template <class R, class Erased>
  static planned_pipeline planned(const Erased& policies) {
    return policies.template planned<R>();
  }

  template <class R, class Pipeline>
  SEAWALL_INLINE static outcome<R> run(const Pipeline& policies, operation_ref<R> callable,
                                       const call_options* options) {
    return policies.template run<outcome<R>>(callable, options);
  }
};

}  // namespace detail
}  // namespace seawall
