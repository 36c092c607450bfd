// <seawall/seawall.hpp>: the builder, and the ways to call a pipeline.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <coroutine>

#include "checks.hpp"

namespace release_1_0 {

inline void names(const pipeline_builder<>& empty, const std::shared_ptr<clock>& time) {
  GIVES(pipeline_builder<>, pipeline_builder("name"));
  GIVES(pipeline_builder<>, pipeline_builder(std::string()));
  GIVES(pipeline_builder<retry>, empty.retry({.max_attempts = 1}));
  GIVES(pipeline_builder<circuit_breaker>, empty.circuit_breaker({.open_for = 1s}));
  GIVES(pipeline_builder<bulkhead>, empty.bulkhead({.max_queued = 1}));
  GIVES(pipeline_builder<rate_limiter>, empty.rate_limit({.permits = 1}));
  GIVES(pipeline_builder<adaptive_limiter>, empty.adaptive_limit({.min_limit = 1}));
  GIVES(pipeline_builder<throttler>, empty.throttle({.ratio = 1}));
  GIVES(pipeline_builder<hedge>, empty.hedge({.delay = 1s}));
  GIVES(pipeline_builder<failover>, empty.failover({.endpoints = 1}));
  GIVES(pipeline_builder<idempotency_keys>, empty.idempotency_keys());
  GIVES(pipeline_builder<per_key<bulkhead>>, empty.per_key<bulkhead>({.max_queued = 1}));
  GIVES(pipeline_builder<per_key<bulkhead>>, empty.per_key<bulkhead>({}, {.max_keys = 1}));
  GIVES(pipeline_builder<cache<int>>, empty.cache<int>({.ttl = 1s}));
  GIVES(pipeline_builder<thread_pool>, empty.thread_pool({.threads = 1}));
  GIVES(pipeline_builder<timeout>, empty.timeout(1s));
  GIVES(pipeline_builder<timeout>, empty.timeout({.limit = 1s}));
  GIVES(pipeline_builder<adaptive_timeout>, empty.adaptive_timeout({.margin = 1}));
  GIVES(pipeline_builder<fault_injector<>>, empty.inject_faults({.error_rate = 1}));
  GIVES(pipeline_builder<fallback<int>>, empty.fallback(1));
  GIVES(pipeline_builder<classifier<verdict (*)(int)>>, empty.classify(some<verdict (*)(int)>()));
  GIVES(pipeline_builder<bulkhead>, empty.with(some<const bulkhead&>()));
  GIVES(pipeline_builder<users_gate>, empty.with(users_gate()));
  GIVES(pipeline_builder<users_gate>, empty.with(some<users_gate&>()));
  GIVES(pipeline_builder<users_gate>, empty.with(some<const std::shared_ptr<users_gate>&>()));
  COMPILES(empty.retry(), empty.circuit_breaker(), empty.bulkhead(), empty.adaptive_limit(), empty.throttle(),
           empty.hedge(), empty.failover(), empty.cache<int>(), empty.thread_pool(), empty.adaptive_timeout(),
           empty.standard());

  static_assert(exception_classifier<verdict (*)(const std::exception&)> && !exception_classifier<int>);
  GIVES(pipeline_builder<>, empty.classify_exception(some<verdict (*)(const std::exception&)>()));
  GIVES(pipeline_builder<>, empty.classify_exception(some<verdict (*)(const std::exception_ptr&)>()));
  GIVES(pipeline_builder<>, empty.clock(time));
  GIVES(pipeline_builder<>, empty.scheduler(std::shared_ptr<scheduler>()));
  GIVES(pipeline_builder<>, empty.seed(std::uint64_t{1}));
  GIVES(pipeline_builder<>, empty.on_event(some<void (*)(const event&)>()));

  static_assert(std::copyable<pipeline_builder<retry>>);
  static_assert(
      std::is_same_v<standard_pipeline, pipeline<timeout, retry, circuit_breaker, bulkhead, timeout>>);
  GIVES(standard_pipeline, empty.standard({.timeout = 1s}).build());
  GIVES(pipeline<>, empty.build());
}

static_assert(seawall::operation<int (*)()> && seawall::operation<void (*)(context&)> &&
              !seawall::operation<int>);
static_assert(std::is_same_v<seawall::result_of<int (*)(const context&)>, int>);
static_assert(operation_returning<int (*)(), int> && !operation_returning<void (*)(), int>);
static_assert(takes_calls<pipeline<retry>>() && takes_calls<any_pipeline<int>>() && !some_pipeline<int>);
GIVES(std::optional<rejection>, some<const pipeline<thread_pool>&>().submit(action));
GIVES(std::optional<rejection>, some<const pipeline<thread_pool>&>().submit(action, {.key = ""}));

inline void names(const completion<int>& done, const pipeline<retry>& policies) {
  static_assert(std::copyable<completion<int>>);
  COMPILES_NOEXCEPT(done(1), some<const completion<void>&>()(), done.fail(std::exception_ptr()));
  COMPILES(done.on_cancel(action));

  using start = void (*)(context&, completion<int>);
  using finish = void (*)(outcome<int>);
  static_assert(callback_operation<start, int> && !callback_operation<finish, int>);
  COMPILES(start_call<int>(policies, start(), finish()));
  COMPILES(start_call<int>(policies, start(), finish(), {.idempotent = false}));
  COMPILES(start_call<int>(some<const pipeline<thread_pool>&>(), operation_of_nothing, finish()));
}

struct users_task {
  bool await_ready();
  void await_suspend(std::coroutine_handle<> caller);
  int await_resume();
};

inline void names(const pipeline<retry>& policies, users_task (*start)(), const call_options& options) {
  using giving_outcome = call_awaitable<int, outcome<int>>;
  using giving_value = call_awaitable<int, int>;
  GIVES(giving_outcome, co_try_call(policies, start));
  GIVES(giving_outcome, co_try_call(policies, start, options));
  GIVES(giving_outcome, co_try_call(policies, start, {.idempotent = false}));
  GIVES(giving_value, co_call(policies, start));
  GIVES(giving_value, co_call(policies, start, options));
  GIVES(giving_value, co_call(policies, start, {.idempotent = false}));

  static_assert(std::is_nothrow_move_constructible_v<giving_value>);
  GIVES(bool, some<const giving_value&>().await_ready());
  GIVES_NOEXCEPT(bool, some<giving_value&>().await_suspend(std::coroutine_handle<>()));
  GIVES(int, some<giving_value&>().await_resume());
  GIVES(outcome<int>, some<giving_outcome&>().await_resume());
}

}  // namespace release_1_0
