// A service under every kind of use at once: calls, nested calls, submitted calls, cancellation, an operator
// at the breaker, and pipelines that are replaced while in use. Each member is one turn of some thread's job.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "seawall/seawall.hpp"
#include "stress/accounts.hpp"

namespace stress {

using std::chrono::microseconds;
using std::chrono::milliseconds;

/// A counter for each value of an enumeration.
template <class Enum>
class counters {
 public:
  counter& operator[](Enum value) { return each_.at(static_cast<std::size_t>(value)); }

 private:
  std::array<counter, 32> each_;
};

/// A user's gate that admits all.
struct turnstile {
  struct permit {};

  seawall::admission<permit> acquire(const seawall::context& /*ctx*/) const {
    EXPECT_LE(inside.add(), limit) << "more calls are inside than the bulkhead or pool around them allows";
    return permit{};
  }

  void complete(permit /*held*/, seawall::verdict /*result*/, const seawall::context& /*ctx*/) const {
    EXPECT_GE(inside.add(-1), 0);
  }

  counter& inside;
  long limit;
};

/// Owns memory, so that a sanitizer sees one that is lost or used too late.
struct reply {
  bool good;
  std::shared_ptr<presence> counted;

  [[nodiscard]] bool ok() const { return good; }
};

struct substitute {
  reply operator()() const { return {roll(2) == 0, std::make_shared<presence>(objects)}; }
  counter& objects;
};

class service {
 public:
  static constexpr int permits = 3;
  static constexpr int queue_places = 2;
  static constexpr int probes = 2;
  static constexpr int pool_threads = 2;
  static constexpr int max_attempts = 3;
  static constexpr seawall::rate_limit_options rate{.permits = 1000, .burst = 2, .max_wait = milliseconds(1)};
  static constexpr seawall::retry_budget_options share{
      .ratio = 0.05, .recent_calls = 40, .min_per_second = 5};

  service() { replace_pipeline(); }

  void call() {
    const std::shared_ptr<const front_pipeline> front = current();
    const seawall::call_options options = new_options();
    const work operation{*this, std::make_shared<counter>(), roll(3) == 0 ? front : nullptr};
    calls.add();
    const bool plain = roll(4) == 0;
    const seawall::outcome<reply> result =
        plain ? front->try_call(operation) : front->try_call(operation, options);
    check(result, plain ? seawall::call_options{} : options);
  }

  void call_on_this_thread() {
    const seawall::call_options options = new_options();
    const auto attempts = std::make_shared<counter>();
    const work operation{*this, attempts};
    calls.add();
    const seawall::outcome<reply> result = direct_.try_call(operation, options);
    check(result, options);
    EXPECT_EQ(result.attempts(), attempts->get());
    paced_attempts.add(result.attempts());
  }

  /// The work may hold the last handle to its pipeline, and so end the pool that it runs on.
  void submit() {
    const std::shared_ptr<const front_pipeline> front = current();
    calls.add();
    if (!front->submit(work{*this, std::make_shared<counter>(), front}, new_options())) {
      accepted_submissions.add();
    }
    std::this_thread::sleep_for(up_to(milliseconds(2)));
  }

  /// Offers the back end's pool more than it has room for.
  void flood_back_pool() const {
    const auto flood = seawall::pipeline_builder("flood").with(back_pool).build();
    for (int offered = 0; offered < 2 * (pool_threads + queue_places); ++offered) {
      flood.submit([] { std::this_thread::sleep_for(up_to(microseconds(500))); });
      EXPECT_LE(back_pool.snapshot().in_use, pool_threads);
      EXPECT_LE(back_pool.snapshot().queued, queue_places);
    }
  }

  void cancel() {
    stops_.cancel_latest();
    std::this_thread::sleep_for(up_to(microseconds(500)));
  }

  void operate_breaker() {
    const int choice = roll(40);
    if (choice == 0) breaker.force_open();
    if (choice == 1) breaker.force_closed();
    seawall::circuit_breaker::permit held = breaker.try_acquire();
    std::this_thread::sleep_for(up_to(milliseconds(1)));
    if (choice % 2 == 0) held.complete(seawall::verdict::transient());
    if (choice <= 2) breaker.reset();

    EXPECT_LE(breaker.snapshot().probes, probes);
    EXPECT_LE(bulkhead.snapshot().in_use, permits);
    EXPECT_LE(bulkhead.snapshot().queued, queue_places);
  }

  /// Each has a pool, and a breaker with a time window, of its own. Some are patient, so that calls succeed
  /// on a slow machine too.
  void replace_pipeline() {
    const microseconds limit = roll(3) == 0 ? std::chrono::minutes(1) : up_to(milliseconds(3));
    auto next = std::make_shared<const front_pipeline>(
        settings("front")
            .fallback(substitute{objects})
            .timeout(3 * limit)
            .retry(retries())
            .with(breaker)
            .timeout(limit)
            .thread_pool({.threads = pool_threads, .max_queued = queue_places})
            .circuit_breaker({.trip = seawall::failure_rate{.threshold = 0.9, .window = milliseconds(20)},
                              .open_for = milliseconds(1)})
            .with(bulkhead)
            .with(turnstile{in_bulkhead, permits})
            .build());
    {
      const std::lock_guard lock(mutex_);
      std::swap(front_, next);
    }
    replacements.add();
  }

  /// When no thread calls any more. Work that callers have left may still be running.
  void drop_pipeline() { front_.reset(); }

  counter calls;
  counter accepted_submissions;
  counter replacements;
  counter objects;  ///< operations and replies
  counter in_bulkhead;
  counter in_back_pool;
  counter stops_heard;
  counter paced_attempts;
  counters<seawall::event_kind> budgeted_events;
  counters<seawall::stop_reason> stop_reasons;
  counters<seawall::event_kind> events;
  counters<seawall::errc> rejections;
  counters<seawall::circuit_state> entered_less_left;

  const seawall::bulkhead bulkhead{
      {.max_concurrent = permits, .max_queued = queue_places, .max_wait = milliseconds(1)}};
  const seawall::thread_pool back_pool{{.threads = pool_threads, .max_queued = queue_places}};
  const seawall::circuit_breaker breaker{
      {.trip = seawall::failure_rate{.threshold = 0.7, .window = seawall::last_calls{20}, .min_calls = 6},
       .open_for = milliseconds(1),
       .half_open_probes = probes,
       .successes_to_close = 2,
       .on_transition = [this](seawall::circuit_transition change) {
         entered_less_left[change.from].add(-1);
         entered_less_left[change.to].add();
       }}};

 private:
  using front_pipeline = seawall::pipeline<seawall::fallback<substitute>, seawall::timeout, seawall::retry,
                                           seawall::circuit_breaker, seawall::timeout, seawall::thread_pool,
                                           seawall::circuit_breaker, seawall::bulkhead, turnstile>;

  struct work {
    reply operator()(seawall::context& ctx) const {
      enlist_this_thread();
      EXPECT_LE(attempts->add(), max_attempts);
      if (may_nest && roll(5) == 0) return owner.call_back_end(ctx);
      return owner.respond(ctx);
    }

    service& owner;
    std::shared_ptr<counter> attempts;
    std::shared_ptr<const front_pipeline> keeps{};
    bool may_nest = true;
    presence counted{owner.objects};
  };

  static seawall::retry_options retries(const std::optional<seawall::retry_budget>& budget = {}) {
    return {.max_attempts = max_attempts,
            .backoff = seawall::full_jitter(microseconds(100), milliseconds(1)),
            .budget = budget};
  }

  seawall::pipeline_builder<> settings(const char* name) {
    return seawall::pipeline_builder(name).on_event([this](const seawall::event& told) {
      if (told.kind == seawall::event_kind::call_failed && told.code) rejections[*told.code].add();
      if (told.kind == seawall::event_kind::retry_stopped) stop_reasons[told.why_stopped].add();
      if (told.pipeline != "front") budgeted_events[told.kind].add();
      events[told.kind].add();
    });
  }

  std::shared_ptr<const front_pipeline> current() {
    const std::lock_guard lock(mutex_);
    return front_;
  }

  seawall::call_options new_options() {
    seawall::call_options options{.idempotent = roll(4) != 0};
    if (roll(4) == 0) options.deadline = std::chrono::steady_clock::now() + up_to(milliseconds(2));
    if (roll(3) == 0) options.stop = stops_.new_token();
    return options;
  }

  reply call_back_end(seawall::context& ctx) {
    const work operation{*this, std::make_shared<counter>(), nullptr, false};
    calls.add();
    const seawall::outcome<reply> inner = back_.try_call(operation, {.parent = &ctx});
    ctx.report(seawall::result_traits<seawall::outcome<reply>>::classify(inner));
    return {inner.ok(), std::make_shared<presence>(objects)};
  }

  reply respond(seawall::context& ctx) {
    // Not atomic: the guard must wait for a callback that is running, or the sanitizers object.
    const auto stops = std::make_unique<int>(0);
    const int choice = roll(10);
    if (choice < 4) {
      const auto guard = ctx.on_cancel([&stops] { ++*stops; });
      std::this_thread::sleep_for(up_to(milliseconds(1)));
    } else if (choice < 6) {
      std::this_thread::sleep_for(up_to(milliseconds(1)));
    }
    stops_heard.add(*stops);
#ifdef __cpp_exceptions
    if (roll(10) == 0) throw std::runtime_error("unavailable");
#endif
    return {roll(4) != 0, std::make_shared<presence>(objects)};
  }

  static void check(const seawall::outcome<reply>& result, const seawall::call_options& options) {
    const std::optional<seawall::rejection> why = result.rejection();
    EXPECT_LE(result.attempts(), max_attempts);
    EXPECT_TRUE(why ? !result.has_value() : result.has_value() != (result.exception() != nullptr));
    EXPECT_TRUE(!result.ok() || (result.has_value() && result.value().ok()));
    EXPECT_TRUE(!result.ok() || result.from_fallback() || result.maybe_applied());
    EXPECT_TRUE(!why || why->code != seawall::errc::cancelled || options.stop.stop_requested());
    EXPECT_TRUE(!why || why->code != seawall::errc::shut_down);
  }

  const seawall::retry_budget budget_{share};
  const seawall::any_pipeline<reply> direct_ = settings("direct")
                                                   .retry(retries(budget_))
                                                   .with(breaker)
                                                   .rate_limit(rate)
                                                   .with(bulkhead)
                                                   .with(turnstile{in_bulkhead, permits})
                                                   .timeout(microseconds(700))
                                                   .build();
  const seawall::any_pipeline<reply> back_ = settings("back")
                                                 .retry(retries(budget_))
                                                 .with(back_pool)
                                                 .with(turnstile{in_back_pool, pool_threads})
                                                 .build();

  std::mutex mutex_;
  std::shared_ptr<const front_pipeline> front_;
  canceller stops_;
};

}  // namespace stress
