// A scenario is plain data: some pipelines, the calls made on them, and what else happens meanwhile.
// The library (real/) and the reference model (model/) each play it. Times count from its start.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "seawall/core/errors.hpp"
#include "seawall/core/event.hpp"
#include "seawall/core/verdict.hpp"

namespace simulation {

using seawall::circuit_state;
using seawall::circuit_transition;
using seawall::duration;
using seawall::errc;
using seawall::event_kind;
using seawall::rejection;
using seawall::stop_reason;
using seawall::verdict;
using seawall::verdict_kind;

#ifdef __cpp_exceptions
inline constexpr bool can_throw = true;
#else
inline constexpr bool can_throw = false;
#endif

/// Every planned length is a few of these, so that things often happen at the same instant.
inline constexpr duration tick = std::chrono::milliseconds(1);
inline constexpr duration forever = duration::max();

/// The pipeline types, outermost layer first: Fallback, Timeout, Retry, Circuit breaker, Bulkhead, rate
/// Limiter, a user's Gate, and J for a classifier that judges values. Options often make a layer idle, which
/// gives shorter ones.
inline constexpr std::array<std::string_view, 8> shapes{"JFTRCLBT", "LRC",     "GBCRTLG", "JCRFTB",
                                                        "JRTRCTG",  "TFFBGTB", "JLCTBF",  "JTCRGCF"};

/// A value that is returned, or an exception that is thrown.
struct ending {
  int id = 0;
  bool thrown = false;
  verdict looks = verdict::transient();  ///< to a classifier; as a status, only a success is `ok()`
  bool baffles_classifier = false;       ///< which then throws
};

inline constexpr ending classifier_error{.id = 1, .thrown = true};
inline constexpr ending backoff_error{.id = 2, .thrown = true};
inline constexpr ending gate_error{.id = 3, .thrown = true};
inline constexpr ending listener_error{.id = 4, .thrown = true};
inline constexpr int first_scripted_id = 10;

/// The id of a `rejected_error`.
constexpr int id_of(errc code) {
  return -static_cast<int>(code);
}

/// A script repeats. `turn` counts from 0.
template <class T>
const T& line_of(const std::vector<T>& script, int turn) {
  return script[static_cast<std::size_t>(turn) % script.size()];
}

enum class backoff_kind { constant, linear, exponential, users, full, equal, decorrelated, quarter, normal };

struct retry_plan {
  int max_attempts = 1;
  backoff_kind backoff = backoff_kind::constant;
  duration base{};
  duration cap{};
  int throws_at = 0;  ///< a user's backoff throws before this retry, and otherwise gives `users_backoff`
  std::optional<duration> max_retry_after{};
  duration max_elapsed = forever;
  bool retry_rejections = false;
  bool retry_nested = false;
  std::optional<std::size_t> budget{};

  /// It shrinks, and soon is negative.
  [[nodiscard]] duration users_backoff(int retry) const { return cap - 2 * retry * base; }
};

struct budget_plan {
  int percent = 0;
  int recent_calls = 1;
  int min_per_second = 0;
};

struct limiter_plan {
  int permits = 1;
  duration per = tick;
  int burst = 1;
  duration max_wait{};
};

struct timeout_plan {
  duration limit = forever;
  bool keep_late_value = false;
};

enum class trip_kind { consecutive, count_window, time_window };

struct breaker_plan {
  trip_kind trip = trip_kind::consecutive;
  int count = 1;    ///< of failures in a row, or of calls in the window
  duration span{};  ///< of a time window
  int failure_percent = 100;
  std::optional<int> min_calls{};
  std::optional<duration> slower_than{};
  int slow_percent = 100;
  duration open_for{};
  std::optional<double> growth{};
  duration growth_cap{};
  int probes = 1;
  int successes_to_close = 1;
  duration probe_timeout = forever;
  bool observe_only = false;
  bool listener_throws = false;
};

struct bulkhead_plan {
  int max_concurrent = 1;
  int max_queued = 0;
  duration max_wait{};
};

struct gate_answer {
  std::optional<rejection> refusal{};
  bool acquire_throws = false;
  bool complete_throws = false;
};

struct fallback_answer {
  duration takes{};
  ending end{};
};

/// `kind` is a letter of a shape, and `index` is into the scenario's plans of that kind.
struct layer {
  char kind;
  std::size_t index;
};

struct stack_plan {
  std::size_t shape = 0;
  std::vector<layer> layers{};
  bool classifies_exceptions = false;
  bool listened_to = false;
  bool listener_throws = false;

  [[nodiscard]] bool classifies_values() const { return shapes[shape].front() == 'J'; }
};

/// What an operation does with the outcome of a call that it made.
enum class nested_use { drop, report_verdict, take_value };

/// One run of an operation: perhaps a nested call, then some time, then its ending.
struct attempt_plan {
  std::optional<std::size_t> nested_call{};
  nested_use use = nested_use::drop;
  duration takes{};
  bool obeys_stop_token = false;  ///< and so ends as soon as that fires
  bool inspects = false;          ///< looks at every policy's state
  std::optional<verdict> reports{};
  ending end{};
};

struct call_plan {
  std::size_t stack = 0;
  std::vector<attempt_plan> attempts{};
  bool has_options = false;  ///< if not, the rest are as below
  bool names_parent = false;
  bool idempotent = true;
  bool has_key = false;
  std::optional<duration> deadline_after{};
  std::optional<duration> cancel_after{};  ///< zero is before it starts
  std::optional<event_kind> cancel_on{};   ///< by a listener
};

enum class meddling_kind { force_open, force_closed, reset, breaker_permit, bulkhead_permit, rate_permit };

/// What the rest of the program does to a policy.
struct meddling {
  meddling_kind kind = meddling_kind::reset;
  std::size_t target = 0;
  duration after{};
  duration holds{};                 ///< from asking for a permit to giving it, or its place in the queue, up
  std::optional<verdict> result{};  ///< for a breaker's permit; without one it is dropped
};

/// Schedules `meddlings`, lets `pause` pass, and makes a call.
struct step {
  std::vector<meddling> meddlings{};
  duration pause{};
  std::size_t call = 0;
};

struct scenario {
  std::uint64_t seed = 0;
  std::vector<retry_plan> retries;
  std::vector<budget_plan> budgets;
  std::vector<limiter_plan> limiters;
  std::vector<timeout_plan> timeouts;
  std::vector<breaker_plan> breakers;
  std::vector<bulkhead_plan> bulkheads;
  std::vector<std::vector<gate_answer>> gates;
  std::vector<std::vector<fallback_answer>> fallbacks;
  std::vector<stack_plan> stacks;
  std::vector<call_plan> calls;
  std::vector<step> steps;
};

/// When something wanted at `wanted` is scheduled. No two share an instant, since a driver may resume a call
/// between them or after both. Each comes before whatever the library has to do at its instant.
template <class Agenda>
duration free_instant(const Agenda& agenda, duration wanted) {
  while (agenda.contains(wanted)) wanted += tick;
  return wanted;
}

/// The same on every platform. Without exceptions, nothing in it throws.
scenario generate(std::uint64_t seed);

}  // namespace simulation
