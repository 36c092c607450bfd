// <seawall/testing.hpp>, <seawall/http.hpp>, <seawall/fence.hpp>, <seawall/health_check.hpp> and
// <seawall/process_pool.hpp>.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <map>
#include <ostream>
#include <seawall/fence.hpp>
#include <seawall/health_check.hpp>
#include <seawall/http.hpp>
#include <seawall/process_pool.hpp>
#include <seawall/testing.hpp>

#include "checks.hpp"

namespace release_1_0 {

std::vector<duration> waits_of(const backoff& waits) {
  const auto time = std::make_shared<manual_clock>();
  const auto policies =
      pipeline_builder("waits").clock(time).seed(1).retry({.max_attempts = 20, .backoff = waits});
  std::vector<duration> starts;
  static_cast<void>(policies.build().try_call([&](context& ctx) {
    starts.push_back(ctx.now().time_since_epoch());
    ctx.report(verdict::transient());
  }));
  EXPECT_EQ(starts.size(), 20U);
  return starts;
}

inline void names(manual_clock& time, std::ostream& out) {
  static_assert(std::derived_from<manual_clock, clock> && std::derived_from<manual_clock, scheduler>);
  static_assert(static_cast<int>(manual_clock::mode::jumping) == 0);
  static_assert(static_cast<int>(manual_clock::mode::blocking) == 1);
  COMPILES(manual_clock(), manual_clock(manual_clock::mode::blocking));
  GIVES_NOEXCEPT(time_point, std::as_const(time).now());
  GIVES_NOEXCEPT(wall_time, std::as_const(time).wall_now());
  COMPILES(time.set_wall_time(wall_time()), time.advance(1s), time.sleep_for(1s),
           time.call_after(1s, action));
  GIVES(bool, time.step());
  GIVES(bool, time.await_waiters(1));
  GIVES(bool, time.await_waiters(1, 1s));
  GIVES_NOEXCEPT(std::size_t, std::as_const(time).pending_timers());
  COMPILES(time.post(some<scheduler::task>()));
  GIVES(std::unique_ptr<scheduler::timer>, time.set_timer(1s, some<scheduler::task>()));

  GIVES(std::ostream&, out << verdict::success() << rejection() << errc::refused << priority::low);
}

inline void names(std::string_view text, const std::multimap<std::string, std::string>& headers) {
  static_assert(http_header_range<std::vector<std::pair<std::string, std::string>>> &&
                !http_header_range<int>);
  GIVES_NOEXCEPT(std::optional<duration>,
                 parse_retry_after(text, some<std::chrono::system_clock::time_point>()));
  GIVES(verdict, http_verdict(text, 200));
  GIVES(verdict, http_verdict(text, 200, headers));
  GIVES(verdict, http_verdict(text, 503, {{"Retry-After", "1"}}, {.any_method = true}));
}

inline void names(const fence& guard, const fencing_token& token) {
  static_assert(std::convertible_to<int, fencing_token> && std::convertible_to<std::uint64_t, fencing_token>);
  static_assert(std::default_initializable<fence> && std::copyable<fence>);
  GIVES(std::uint64_t, token.value);
  GIVES(bool, guard.write(token, action));
  GIVES_NOEXCEPT(std::uint64_t, guard.highest());
}

inline void names(const health_check& check, const circuit_breaker& breaker) {
  static_assert(health_probe<bool (*)()> && health_probe<void (*)(context&, completion<bool>)>);
  static_assert(!health_probe<int> && std::movable<health_check>);
  COMPILES(health_check(breaker, action), health_check(breaker, action, {.interval = 1s}));
  COMPILES(health_check_options{.on_event = some<void (*)(const event&)>()});
  GIVES_NOEXCEPT(health_check_snapshot, check.snapshot());
}

static_assert(std::is_same_v<std::underlying_type_t<process_errc>, std::uint8_t>);
ENUMERATOR(process_errc, cannot_start, 1);
ENUMERATOR(process_errc, crashed, 2);
ENUMERATOR(process_errc, threw, 3);
ENUMERATOR(process_errc, request_too_large, 4);
ENUMERATOR(process_errc, reply_too_large, 5);

inline void names(const process_pool& pool, const process_reply& reply, context& ctx) {
  static_assert(std::copyable<process_pool>);
  COMPILES(process_pool({.workers = 1}), pool.shutdown());
  GIVES(std::string, pool.invoke(ctx, std::string_view()));
  GIVES(process_reply, pool.try_invoke(std::as_const(ctx), std::string_view()));
  GIVES_NOEXCEPT(process_pool_snapshot, pool.snapshot());
  GIVES(int, serve(some<std::string (*)(std::string_view)>()));

  GIVES_NOEXCEPT(verdict, reply.verdict());
  GIVES_NOEXCEPT(bool, reply.ok());
  GIVES_NOEXCEPT(verdict, result_traits<process_reply>::classify(reply));

  static_assert(std::derived_from<process_error, std::runtime_error>);
  static_assert(std::constructible_from<process_error, process_errc, std::string>);
  static_assert(std::constructible_from<process_error, process_errc, const char*, int>);
  GIVES_NOEXCEPT(process_errc, some<const process_error&>().code());
  GIVES_NOEXCEPT(int, some<const process_error&>().signal());
}

FIELDS(http_verdict_options, FIELD(any_method, false, bool),
       FIELD(now, unset, std::optional<std::chrono::system_clock::time_point>))

FIELDS(health_check_options, FIELD(interval, 5s, any_duration), FIELD(timeout, 1s, any_duration),
       FIELD(failures_to_open, 3, int), FIELD(successes_to_close, 2, int),
       FIELD(name, "health_check", std::string), FIELD(on_event, unset, decltype(aggregate::on_event)))

FIELDS(health_check_snapshot, FIELD(healthy, true, bool), FIELD(successes, 0, std::int64_t),
       FIELD(failures, 0, std::int64_t))

FIELDS(process_pool_options, FIELD(command, unset, std::vector<std::string>), FIELD(workers, 4, int),
       FIELD(max_queued, 0, int), FIELD(max_wait, duration::max(), any_duration),
       FIELD(max_message_bytes, std::size_t{16} << 20U, std::size_t),
       FIELD(max_memory_bytes, unset, std::optional<std::size_t>),
       FIELD(max_calls, unset, std::optional<int>), FIELD(start_timeout, 30s, any_duration),
       FIELD(restart_backoff, equal_jitter(100ms, 10s), backoff))

FIELDS(process_pool_snapshot, FIELD(in_use, 0, int), FIELD(queued, 0, int), FIELD(workers, 0, int),
       FIELD(max_queued, 0, int), FIELD(started, 0, std::uint64_t))

FIELDS(process_reply, FIELD(body, unset, std::string), FIELD(error, unset, std::optional<process_error>),
       FIELD(rejection, unset, std::optional<rejection>), FIELD(sent, true, bool),
       FIELD(admitted, true, bool), FIELD(retry_after, 0s, duration))

}  // namespace release_1_0
