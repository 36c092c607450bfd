// The fixture of the behaviour tests: a manual clock, a record of what happened, and the one function
// through which every call is made, so that each test body runs under every driver.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <ostream>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "seawall/seawall.hpp"
#include "seawall/testing.hpp"
#include "support/held_call.hpp"
#include "support/printing.hpp"
#include "support/script.hpp"
#include "support/stop_source.hpp"
#include "support/through_callbacks.hpp"

namespace seawall::test {

enum class driver { blocking, async };

inline std::ostream& operator<<(std::ostream& out, driver kind) {
  switch (kind) {
    case driver::blocking: return out << "blocking";
    case driver::async: return out << "async";
  }
  return out;
}

/// Declares a suite of `TEST_P`s on `fixture`, which is `behaviour` or derives from it.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define SEAWALL_BEHAVIOUR_SUITE(name, fixture)                                         \
  using name = fixture;                                                                \
  INSTANTIATE_TEST_SUITE_P(, name, ::testing::Values(driver::blocking, driver::async), \
                           ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)

using times = std::vector<duration>;

class behaviour : public ::testing::TestWithParam<driver> {
 protected:
  /// Returns when the call has ended, having moved the clock as far as that took. It may be used from a
  /// script, a listener or `call_after`; the inner call then ends before the outer one goes on.
  template <class Pipeline>
  outcome<reply> try_call(const Pipeline& policies, const script& plan, const call_options* options) {
    const blocking_operation operation{*this, plan};
    if (GetParam() == driver::async) return through_callbacks<reply>(policies, *clock, operation, options);
    return options == nullptr ? policies.try_call(operation) : policies.try_call(operation, *options);
  }

  template <class Pipeline>
  outcome<reply> try_call(const Pipeline& policies, const script& plan) {
    return try_call(policies, plan, nullptr);
  }

  template <class Pipeline>
  outcome<reply> try_call(const Pipeline& policies, const script& plan, const call_options& options) {
    return try_call(policies, plan, &options);
  }

  /// Makes `count` calls, one after another, and returns how many of them reached the operation.
  template <class Pipeline>
  int repeat(int count, const Pipeline& policies, const script& plan) {
    int reached = 0;
    for (int call = 0; call < count; ++call) reached += try_call(policies, plan).attempts() > 0 ? 1 : 0;
    return reached;
  }

  /// Starts a call that overlaps with later ones in any order. It must not have to wait for a permit.
  template <class Pipeline>
  held_call hold(const Pipeline& policies) {
    return held_call([this, policies](const script& plan) { return try_call(policies, plan); });
  }

  /// A builder on this test's clock, whose events are recorded.
  pipeline_builder<> builder() {
    return pipeline_builder("test").clock(clock).on_event(
        [this](const event& told) { events.push_back(told); });
  }

  /// The time since the test began, or last restarted.
  [[nodiscard]] duration now() const { return clock->now() - origin_; }

  void advance_to(duration moment) { clock->advance(moment - now()); }

  [[nodiscard]] time_point at(duration moment) const { return origin_ + moment; }

  /// Forgets what was recorded and counts time from here: for the next round of a loop.
  void restart() {
    origin_ = clock->now();
    starts.clear();
    events.clear();
  }

  std::stop_token cancelled_after(duration delay) {
    const std::stop_source source = new_stop_source();
    clock->call_after(delay, [source] { std::stop_source(source).request_stop(); });
    return source.get_token();
  }

  [[nodiscard]] std::vector<event> events_of(event_kind kind) const {
    std::vector<event> found;
    for (const event& told : events) {
      if (told.kind == kind) found.push_back(told);
    }
    return found;
  }

  [[nodiscard]] int count_of(event_kind kind) const { return static_cast<int>(events_of(kind).size()); }

  /// The kinds of all events so far, in order, with spaces between.
  [[nodiscard]] std::string trace() const {
    std::string kinds;
    for (const event& told : events) kinds.append(kinds.empty() ? "" : " ").append(to_string(told.kind));
    return kinds;
  }

  const std::shared_ptr<manual_clock> clock = std::make_shared<manual_clock>();
  times starts;  ///< when each attempt started
  std::vector<event> events;

 private:
  step begin_step(const script& plan, context& ctx) {
    starts.push_back(now());
    return plan(ctx);
  }

  struct blocking_operation {
    behaviour& test;
    const script& plan;

    reply operator()(context& ctx) const {
      step next = test.begin_step(plan, ctx);
      if (next.heeds_stop) {
        spend_until_stopped(next.takes, ctx.stop_token());
      } else if (next.takes > duration::zero()) {
        test.clock->sleep_for(next.takes);
      }
      if (next.thrown) std::rethrow_exception(next.thrown);
      return std::move(next.returns);
    }

    // Notices the stop at the next whole millisecond.
    void spend_until_stopped(duration length, const std::stop_token& stop) const {
      const duration end = test.now() + length;
      while (test.now() < end && !stop.stop_requested()) {
        test.clock->advance(std::min<duration>(1ms, end - test.now()));
      }
    }
  };

  time_point origin_{};
};

}  // namespace seawall::test
