// Builds a pipeline. The first policy listed is the outermost; settings apply to the whole pipeline,
// wherever they stand.
//
// A builder is a value: each member returns a new one and leaves this one as it was. Bad options throw
// `std::invalid_argument`, at the latest in `build()`.
#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seawall/pipeline/draft.hpp"
#include "seawall/pipeline/pipeline.hpp"
#include "seawall/pipeline/standard.hpp"
#include "seawall/policies/adaptive_limiter/adaptive_limiter.hpp"
#include "seawall/policies/adaptive_timeout/adaptive_timeout.hpp"
#include "seawall/policies/bulkhead/bulkhead.hpp"
#include "seawall/policies/cache/layer.hpp"
#include "seawall/policies/circuit_breaker/circuit_breaker.hpp"
#include "seawall/policies/classifier/classifier.hpp"
#include "seawall/policies/failover/failover.hpp"
#include "seawall/policies/failover/layer.hpp"
#include "seawall/policies/fallback/fallback.hpp"
#include "seawall/policies/fault_injector/layer.hpp"
#include "seawall/policies/idempotency_keys/layer.hpp"
#include "seawall/policies/per_key/layer.hpp"
#include "seawall/policies/per_key/per_key.hpp"
#include "seawall/policies/rate_limiter/rate_limiter.hpp"
#include "seawall/policies/retry/retry.hpp"
#include "seawall/policies/thread_pool/thread_pool.hpp"
#include "seawall/policies/throttler/throttler.hpp"
#include "seawall/policies/timeout/timeout.hpp"

namespace seawall {

/// Takes a `const std::exception_ptr&` or a `const std::exception&`, and returns a `verdict`.
template <class F>
concept exception_classifier = std::is_invocable_r_v<verdict, F&, const std::exception_ptr&> ||
                               std::is_invocable_r_v<verdict, F&, const std::exception&>;

template <policy... Policies>
class [[nodiscard]] pipeline_builder {
  template <class Next>
  using then = pipeline_builder<Policies..., Next>;

  static constexpr bool repeats_attempts =
      ((std::is_same_v<Policies, seawall::retry> || std::is_same_v<Policies, seawall::hedge> ||
        std::is_same_v<Policies, seawall::failover>) ||
       ...);

 public:
  /// `name` appears in events. At most 256 bytes.
  explicit pipeline_builder(std::string_view name)
    requires(sizeof...(Policies) == 0)
      : plan_(name) {}

  then<seawall::retry> retry(const retry_options& options = {}) const { return add<seawall::retry>(options); }

  then<seawall::circuit_breaker> circuit_breaker(const circuit_breaker_options& options = {}) const {
    return add<seawall::circuit_breaker>(options);
  }

  then<seawall::bulkhead> bulkhead(const bulkhead_options& options = {}) const {
    return add<seawall::bulkhead>(options);
  }

  then<rate_limiter> rate_limit(const rate_limit_options& options) const {
    return add<rate_limiter>(options);
  }

  then<adaptive_limiter> adaptive_limit(const adaptive_limit_options& options = {}) const {
    return add<adaptive_limiter>(options);
  }

  then<throttler> throttle(const throttle_options& options = {}) const { return add<throttler>(options); }

  /// Attempts overlap. A blocking call needs a thread pool inside.
  then<seawall::hedge> hedge(const hedge_options& options = {}) const { return add<seawall::hedge>(options); }

  then<seawall::failover> failover(const failover_options& options = {}) const {
    return add<seawall::failover>(options);
  }

  /// Gives each call that has no idempotency key one of its own. Calls that are not idempotent are then
  /// retried too, so every operation must send `ctx.idempotency_key()` to a server that honours it.
  then<seawall::idempotency_keys> idempotency_keys() const { return with(seawall::idempotency_keys()); }

  /// A `P` for each `call_options::key`: `.per_key<seawall::circuit_breaker>({.open_for = 1s})`.
  template <keyable P>
  then<seawall::per_key<P>> per_key(const options_of<P>& each, const per_key_options& table = {}) const {
    return add<seawall::per_key<P>>(detail::keyed_options<P>{each, table});
  }

  /// Results of type `T`, by `call_options::cache_key`.
  template <cacheable T>
  then<seawall::cache<T>> cache(const cache_options& options = {}) const {
    return add<seawall::cache<T>>(options);
  }

  /// A timeout, a retry with a budget, a breaker, a bulkhead, and a timeout for each attempt.
  pipeline_builder<Policies..., seawall::timeout, seawall::retry, seawall::circuit_breaker, seawall::bulkhead,
                   seawall::timeout>
  standard(const standard_options& options = {}) const {
    detail::check(options);
    return timeout(options.timeout)
        .template add<seawall::retry>(options.retry, &detail::make_budgeted_retry)
        .circuit_breaker(options.circuit_breaker)
        .bulkhead(options.bulkhead)
        .timeout(detail::attempt_timeout(options));
  }

  /// The operation is copied, and may outlive the call: it must not capture locals by reference.
  then<seawall::thread_pool> thread_pool(const thread_pool_options& options = {}) const {
    return add<seawall::thread_pool>(options);
  }

  then<seawall::timeout> timeout(const timeout_options& options) const {
    return add<seawall::timeout>(options);
  }
  then<seawall::timeout> timeout(any_duration limit) const {
    return timeout(timeout_options{.limit = limit});
  }

  then<seawall::adaptive_timeout> adaptive_timeout(const adaptive_timeout_options& options = {}) const {
    return add<seawall::adaptive_timeout>(options);
  }

  /// List it last. To switch it while in use, or to inject a result, make a `fault_injector` and add it by
  /// `with`.
  then<fault_injector<>> inject_faults(const fault_options& options) const {
    return add<fault_injector<>>(options);
  }

  /// A value, a function of no arguments, or a function of the failed `const outcome<R>&`.
  template <std::move_constructible F>
  then<seawall::fallback<F>> fallback(F substitute) const {
    return with(seawall::fallback<F>(std::move(substitute)));
  }

  /// Adds an existing policy, sharing its state. A user's gate is copied or moved in, so the one that was
  /// passed sees no call: to share it, pass a `std::shared_ptr`.
  template <policy P>
  then<P> with(P existing) const {
    static_assert(!std::is_same_v<P, seawall::idempotency_keys> || !repeats_attempts,
                  "seawall: list idempotency_keys before any retry, hedge or failover; inside one, each "
                  "attempt would get a key of its own");
    if constexpr (detail::built_in_policy<P>) {
      return {plan_, detail::policy_access::state(existing), nullptr};
    } else {
      return {plan_, detail::share<P>(std::move(existing)), nullptr};
    }
  }

  /// Adds a user's gate that others hold too.
  template <gate G>
  then<G> with(std::shared_ptr<G> existing) const {
    detail::check_not_null("with.gate", existing != nullptr);
    return {plan_, detail::slot(std::const_pointer_cast<std::remove_const_t<G>>(std::move(existing))),
            nullptr};
  }

  /// `function` takes `const R&` and returns a `verdict`, for every `R` that the pipeline is called with.
  template <std::move_constructible F>
  then<classifier<F>> classify(F function) const {
    return with(classifier<F>(std::move(function)));
  }

  /// If `function` takes a `const std::exception&`, anything else that is thrown is transient.
  template <exception_classifier F>
  pipeline_builder classify_exception(F function) const {
    pipeline_builder next = *this;
    if constexpr (std::is_invocable_v<F&, const std::exception_ptr&>) {
      next.plan_.settings().classify_exception = std::move(function);
    } else {
      const shared_function<verdict(const std::exception&)> judge(std::move(function));
      next.plan_.settings().classify_exception = [judge](const std::exception_ptr& error) {
        return detail::visit_exception<std::exception>(error, judge, verdict::transient());
      };
    }
    return next;
  }

  /// Does not reach a retry budget, or a breaker or limiter added by `with`: each has the clock that it was
  /// made with.
  pipeline_builder clock(const std::shared_ptr<seawall::clock>& time) const {
    detail::check_not_null("pipeline.clock", time != nullptr);
    pipeline_builder next = *this;
    next.plan_.settings().time_source = time;
    return next;
  }

  /// Where async calls run after their start, unless their options name another.
  pipeline_builder scheduler(const std::shared_ptr<seawall::scheduler>& loop) const {
    detail::check_not_null("pipeline.scheduler", loop != nullptr);
    pipeline_builder next = *this;
    next.plan_.settings().scheduler = loop;
    return next;
  }

  /// Makes jitter and throttling repeat exactly, on every platform. For tests: seeded clients would retry in
  /// step.
  pipeline_builder seed(std::uint64_t value) const {
    pipeline_builder next = *this;
    next.plan_.settings().seed = value;
    return next;
  }

  /// Adds a listener. It runs on the thread that made the decision, so on many at once, under no lock.
  /// What it throws is dropped.
  template <std::invocable<const event&> F>
  pipeline_builder on_event(F listener) const {
    pipeline_builder next = *this;
    auto& all = next.plan_.settings().listeners;
    detail::check_callable("on_event.listener", listener);
    all = [earlier = all, added = std::move(listener)](const event& happened) mutable {
      if (earlier) earlier(happened);
      detail::ignoring_exceptions([&] { added(happened); });
    };
    return next;
  }

  [[nodiscard]] pipeline<Policies...> build() const {
    return detail::pipeline_access::build<pipeline<Policies...>>(plan_);
  }

 private:
  template <policy... Others>
  friend class pipeline_builder;

  pipeline_builder(const detail::draft& plan, const detail::slot& ingredient,
                   detail::draft::maker make)
      : plan_(plan, ingredient, make) {}

  template <class P, class Options>
  then<P> add(const Options& options,
              detail::draft::maker make = &detail::draft::make_from<P, Options>) const {
    return {plan_, detail::share<Options>(options), make};
  }

  detail::draft plan_;
};

explicit pipeline_builder(std::string_view) -> pipeline_builder<>;

}  // namespace seawall
