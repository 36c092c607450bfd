// <seawall/seawall.hpp>: time, verdicts, errors, contexts and outcomes.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <stop_token>
#include <system_error>

#include "checks.hpp"

#if SEAWALL_VERSION < 10000 || \
    SEAWALL_VERSION != SEAWALL_VERSION_MAJOR * 10000 + SEAWALL_VERSION_MINOR * 100 + SEAWALL_VERSION_PATCH
#error "the version's macros have changed"
#endif

namespace release_1_0 {

struct users_reply {};

}  // namespace release_1_0

template <>
struct seawall::result_traits<release_1_0::users_reply> {
  static verdict classify(const release_1_0::users_reply& /*reply*/) { return verdict::ignored(); }
};

namespace release_1_0 {

static_assert(std::is_same_v<std::underlying_type_t<priority>, std::uint8_t>);
ENUMERATOR(priority, low, 0);
ENUMERATOR(priority, normal, 1);
ENUMERATOR(priority, high, 2);

static_assert(std::is_same_v<std::underlying_type_t<errc>, std::uint8_t>);
ENUMERATOR(errc, circuit_open, 1);
ENUMERATOR(errc, bulkhead_full, 2);
ENUMERATOR(errc, rate_limited, 3);
ENUMERATOR(errc, timed_out, 4);
ENUMERATOR(errc, cancelled, 5);
ENUMERATOR(errc, shut_down, 6);
ENUMERATOR(errc, refused, 7);
ENUMERATOR(errc, dropped, 8);
ENUMERATOR(errc, overloaded, 9);
ENUMERATOR(errc, throttled, 10);
ENUMERATOR(errc, table_full, 11);
ENUMERATOR(errc, key_too_long, 12);

static_assert(std::is_same_v<std::underlying_type_t<stop_reason>, std::uint8_t>);
ENUMERATOR(stop_reason, none, 0);
ENUMERATOR(stop_reason, not_retryable, 1);
ENUMERATOR(stop_reason, not_idempotent, 2);
ENUMERATOR(stop_reason, max_attempts, 3);
ENUMERATOR(stop_reason, max_elapsed, 4);
ENUMERATOR(stop_reason, max_retry_after, 5);
ENUMERATOR(stop_reason, deadline, 6);
ENUMERATOR(stop_reason, nested_retries, 7);
ENUMERATOR(stop_reason, rejected, 8);
ENUMERATOR(stop_reason, cancelled, 9);
ENUMERATOR(stop_reason, backoff_threw, 10);
ENUMERATOR(stop_reason, budget, 11);

static_assert(std::is_same_v<std::underlying_type_t<verdict_kind>, std::uint8_t>);
ENUMERATOR(verdict_kind, success, 0);
ENUMERATOR(verdict_kind, transient, 1);
ENUMERATOR(verdict_kind, not_sent, 2);
ENUMERATOR(verdict_kind, permanent, 3);
ENUMERATOR(verdict_kind, ignored, 4);

static_assert(std::is_same_v<std::underlying_type_t<circuit_state>, std::uint8_t>);
ENUMERATOR(circuit_state, closed, 0);
ENUMERATOR(circuit_state, open, 1);
ENUMERATOR(circuit_state, half_open, 2);

static_assert(std::is_same_v<std::underlying_type_t<event_kind>, std::uint8_t>);
ENUMERATOR(event_kind, attempt_failed, 0);
ENUMERATOR(event_kind, retry_scheduled, 1);
ENUMERATOR(event_kind, retry_stopped, 2);
ENUMERATOR(event_kind, rejected, 3);
ENUMERATOR(event_kind, queued, 4);
ENUMERATOR(event_kind, timed_out, 5);
ENUMERATOR(event_kind, circuit_changed, 6);
ENUMERATOR(event_kind, fallback_used, 7);
ENUMERATOR(event_kind, call_succeeded, 8);
ENUMERATOR(event_kind, call_failed, 9);
ENUMERATOR(event_kind, limit_changed, 10);
ENUMERATOR(event_kind, timeout_changed, 11);
ENUMERATOR(event_kind, fault_injected, 12);
ENUMERATOR(event_kind, hedge_started, 13);
ENUMERATOR(event_kind, hedge_refused, 14);
ENUMERATOR(event_kind, failed_over, 15);
ENUMERATOR(event_kind, cache_hit, 16);
ENUMERATOR(event_kind, cache_miss, 17);
ENUMERATOR(event_kind, stale_served, 18);

static_assert(std::is_same_v<duration, std::chrono::nanoseconds>);
static_assert(std::is_same_v<time_point, std::chrono::time_point<std::chrono::steady_clock, duration>>);
static_assert(std::is_same_v<wall_time, std::chrono::time_point<std::chrono::system_clock, duration>>);
static_assert(std::derived_from<any_duration, duration> && any_duration() == 0s);
static_assert(std::convertible_to<std::chrono::duration<double>, any_duration>);
static_assert(any_duration(std::chrono::hours::max()) == duration::max());

GIVES(std::shared_ptr<clock>, real_clock());
GIVES_NOEXCEPT(time_point, some<const clock&>().now());
GIVES_NOEXCEPT(wall_time, some<const clock&>().wall_now());
static_assert(std::has_virtual_destructor_v<clock>);

struct users_scheduler : scheduler {
  struct users_timer : scheduler::timer {};

  void post(task /*work*/) override {}
  std::unique_ptr<timer> set_timer(duration /*delay*/, task /*work*/) override { return {}; }
};
static_assert(std::default_initializable<users_scheduler> && std::has_virtual_destructor_v<scheduler>);
static_assert(std::default_initializable<users_scheduler::users_timer>);
static_assert(std::has_virtual_destructor_v<scheduler::timer> && std::copyable<scheduler::task>);
COMPILES(some<const scheduler::task&>()());
COMPILES_NOEXCEPT(some<const scheduler::task&>().abandon());

static_assert(verdict::success().kind() == verdict_kind::success && verdict::success().is_success());
static_assert(verdict::transient().kind() == verdict_kind::transient && verdict::transient().is_failure());
static_assert(verdict::not_sent().kind() == verdict_kind::not_sent && verdict::not_sent().is_failure());
static_assert(verdict::permanent().kind() == verdict_kind::permanent && verdict::permanent().is_failure());
static_assert(verdict::ignored().kind() == verdict_kind::ignored);
static_assert(!verdict::ignored().is_success() && !verdict::ignored().is_failure());
static_assert(verdict::transient(2s).retry_after() == 2s && verdict::not_sent(3s).retry_after() == 3s);
static_assert(verdict::transient() == verdict::transient(0s) &&
              verdict::transient() != verdict::transient(1s));
GIVES_NOEXCEPT(verdict_kind, verdict::success().kind());
GIVES_NOEXCEPT(duration, verdict::transient().retry_after());

GIVES_NOEXCEPT(const std::error_category&, seawall::error_category());
GIVES_NOEXCEPT(std::error_code, make_error_code(errc::refused));
static_assert(std::is_error_code_enum_v<errc>);
static_assert(std::equality_comparable<rejection> && std::equality_comparable<circuit_transition>);

inline void names(const rejected_error& error) {
  static_assert(std::derived_from<rejected_error, std::runtime_error>);
  static_assert(std::constructible_from<rejected_error, rejection>);
  static_assert(std::constructible_from<rejected_error, rejection, bool>);
  static_assert(std::constructible_from<rejected_error, rejection, bool, std::exception_ptr>);
  GIVES_NOEXCEPT(errc, error.code());
  GIVES_NOEXCEPT(duration, error.retry_after());
  GIVES_NOEXCEPT(bool, error.maybe_applied());
  GIVES_NOEXCEPT(const std::exception_ptr&, error.cause());
}

inline void names(const context& ctx) {
  GIVES_NOEXCEPT(int, ctx.attempt());
  GIVES_NOEXCEPT(time_point, ctx.deadline());
  GIVES_NOEXCEPT(duration, ctx.remaining());
  GIVES_NOEXCEPT(int, ctx.timeout_ms());
  GIVES_NOEXCEPT(time_point, ctx.now());
  GIVES(std::stop_token, ctx.stop_token());
  GIVES(cancel_guard<void (*)()>, ctx.on_cancel(+action));
  COMPILES_NOEXCEPT(some<context&>().report(verdict::ignored()));
  GIVES_NOEXCEPT(bool, ctx.idempotent());
  GIVES_NOEXCEPT(std::string_view, ctx.idempotency_key());
  GIVES_NOEXCEPT(std::string_view, ctx.key());
  GIVES_NOEXCEPT(std::size_t, ctx.endpoint());
  GIVES_NOEXCEPT(priority, ctx.priority());
}

inline void names(admission<int>& answer) {
  static_assert(gate<users_gate> && policy<users_gate> && !gate<int> && !policy<int>);
  static_assert(std::is_same_v<admission<int>::permit_type, int>);
  static_assert(std::convertible_to<int, admission<int>> && std::convertible_to<rejection, admission<int>>);
  COMPILES_NOEXCEPT(static_cast<bool>(std::as_const(answer)));
  GIVES_NOEXCEPT(int&, answer.permit());
  GIVES_NOEXCEPT(rejection, std::as_const(answer).rejection());
}

inline void names(const outcome<int>& result) {
  static_assert(std::is_same_v<outcome<int>::value_type, int> && std::copyable<outcome<int>>);
  static_assert(std::is_same_v<outcome<int>::reference, int&>);
  static_assert(std::is_same_v<outcome<int>::const_reference, const int&>);
  static_assert(std::movable<outcome<std::unique_ptr<int>>>);
  GIVES(const int&, result.value());
  GIVES(int&, some<outcome<int>&>().value());
  GIVES(int, some<outcome<int>>().value());
  GIVES(int&, some<const outcome<int&>&>().value());
  GIVES(void, some<const outcome<void>&>().value());
  GIVES_NOEXCEPT(bool, result.ok());
  GIVES_NOEXCEPT(bool, result.has_value());
  GIVES_NOEXCEPT(std::exception_ptr, result.exception());
  GIVES_NOEXCEPT(std::optional<rejection>, result.rejection());
  GIVES_NOEXCEPT(verdict, result.verdict());
  GIVES_NOEXCEPT(int, result.attempts());
  GIVES_NOEXCEPT(bool, result.maybe_applied());
  GIVES_NOEXCEPT(stop_reason, result.why_stopped());
  GIVES_NOEXCEPT(bool, result.from_fallback());
  GIVES_NOEXCEPT(bool, result.from_cache());
  GIVES_NOEXCEPT(bool, result.stale());
  GIVES_NOEXCEPT(verdict, result_traits<outcome<int>>::classify(result));
  static_assert(std::is_void_v<result_traits<int>::unspecialized>);
}

FIELDS(call_options, FIELD(parent, unset, context*), FIELD(stop, unset, std::stop_token),
       FIELD(idempotent, true, bool), FIELD(priority, priority::normal, priority),
       FIELD(deadline, time_point::max(), time_point), FIELD(idempotency_key, unset, std::string),
       FIELD(key, unset, std::string), FIELD(cache_key, unset, std::string),
       FIELD(scheduler, unset, std::shared_ptr<scheduler>))

FIELDS(rejection, FIELD(code, errc::refused, errc), FIELD(retry_after, 0s, duration))

FIELDS(circuit_transition, FIELD(from, circuit_state::closed, circuit_state),
       FIELD(to, circuit_state::closed, circuit_state))

FIELDS(event, FIELD(kind, event_kind::call_succeeded, event_kind), FIELD(pipeline, unset, std::string_view),
       FIELD(attempt, 0, int), FIELD(duration, 0s, duration),
       FIELD(verdict, verdict_kind::success, verdict_kind), FIELD(code, unset, std::optional<errc>),
       FIELD(why_stopped, stop_reason::none, stop_reason), FIELD(exception, unset, std::exception_ptr),
       FIELD(transition, circuit_transition(), circuit_transition), FIELD(limit, 0, int),
       FIELD(priority, priority::normal, priority), FIELD(key, unset, std::string_view),
       FIELD(endpoint, unset, std::optional<std::size_t>))

TEST(result_traits, a_users_specialization_judges_the_result) {
  const auto result = pipeline_builder("test").build().try_call([] { return users_reply(); });
  EXPECT_TRUE(result.verdict() == verdict::ignored());
}

}  // namespace release_1_0
