// Any pipeline, for calls that return `R`, behind one type: for a class member, or a library's interface.
// This header is all that a blocking call on one needs, and is far quicker to compile than
// <seawall/seawall.hpp>.
//
// A call allocates nothing more than on the pipeline itself. Copies share all state. Thread-safe.
#pragma once

#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seawall/core/operation.hpp"
#include "seawall/core/outcome.hpp"
#include "seawall/core/policy.hpp"

namespace seawall {

/// An operation whose result can be returned as an `R`.
template <class F, class R>
concept operation_returning =
    operation<F> && (std::is_same_v<result_of<F>, R> || detail::usable_as<result_of<F>, R>);

template <policy... Policies>
class pipeline;

template <policy... Code>
class configured_pipeline;

namespace detail {
struct pipeline_access;
struct planned_pipeline;
}  // namespace detail

template <class R>
class any_pipeline {
 public:
  template <policy... Policies>
  any_pipeline(pipeline<Policies...> policies)
      : erased_(std::make_shared<holder<pipeline<Policies...>>>(std::move(policies))) {}

  /// It goes on following its registry.
  template <policy... Code>
  any_pipeline(configured_pipeline<Code...> policies)
      : erased_(std::make_shared<holder<configured_pipeline<Code...>>>(std::move(policies))) {}

  /// See `pipeline::call`.
  template <operation_returning<R> F>
  R call(F&& callable) const {
    return run(callable, nullptr).value();
  }

  template <operation_returning<R> F>
  R call(F&& callable, const call_options& options) const {
    return run(callable, &options).value();
  }

  /// See `pipeline::try_call`.
  template <operation_returning<R> F>
  outcome<R> try_call(F&& callable) const {
    return run(callable, nullptr);
  }

  template <operation_returning<R> F>
  outcome<R> try_call(F&& callable, const call_options& options) const {
    return run(callable, &options);
  }

  [[nodiscard]] std::string_view name() const noexcept { return erased_->name(); }

 private:
  friend detail::pipeline_access;

  struct interface_base : detail::pinned {
    virtual ~interface_base() = default;
    virtual outcome<R> run(detail::operation_ref<R> callable, const call_options* options) const = 0;
    virtual void plan(detail::planned_pipeline& into) const = 0;
    [[nodiscard]] virtual std::string_view name() const noexcept = 0;
  };

  template <class Pipeline>
  struct holder final : interface_base {
    explicit holder(Pipeline given) : policies(std::move(given)) {}

    outcome<R> run(detail::operation_ref<R> callable, const call_options* options) const override {
      return policies.template run<outcome<R>>(callable, options);
    }

    void plan(detail::planned_pipeline& into) const override { into = policies.template planned<R>(); }

    [[nodiscard]] std::string_view name() const noexcept override { return policies.name(); }

    Pipeline policies;
  };

  template <class F>
  outcome<R> run(F& callable, const call_options* options) const {
    if constexpr (std::is_function_v<F>) {
      F* pointer = &callable;
      return run(pointer, options);
    } else {
      return erased_->run(detail::operation_ref<R>(std::addressof(callable)), options);
    }
  }

  std::shared_ptr<const interface_base> erased_;
};

}  // namespace seawall
