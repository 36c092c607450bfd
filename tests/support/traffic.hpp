// Many overlapping calls in virtual time, for policies that learn from a crowd.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "seawall/seawall.hpp"
#include "seawall/testing.hpp"
#include "support/script.hpp"

namespace seawall::test {

/// The dependency has `workers` and a first-in, first-out queue. A client gives an attempt up when it is
/// cancelled, but the work is done all the same.
class traffic : public ::testing::Test {
 protected:
  /// What became of the calls that were made in one period.
  struct tally {
    int calls = 0;
    int shed = 0;
    int requests = 0;
    std::vector<duration> latencies;  ///< of the successes so far

    [[nodiscard]] double shed_share() const { return static_cast<double>(shed) / calls; }

    [[nodiscard]] duration percentile(std::size_t percent) const {
      std::vector<duration> sorted = latencies;
      std::sort(sorted.begin(), sorted.end());
      return sorted.at(sorted.size() * percent / 100);
    }
  };

  ~traffic() override { drain(); }

  [[nodiscard]] pipeline_builder<> builder() const { return pipeline_builder("test").clock(clock).seed(1); }

  void drain() {
    while (clock->step()) {
    }
  }

  /// Between 0 and 1, and the same in every standard library.
  double draw() { return (static_cast<double>(bits_()) + 0.5) * 0x1p-32; }

  duration exponential(duration mean) { return any_duration(mean * -std::log(draw())); }

  /// Makes calls at random moments, however earlier ones fare. The tally goes on while they end.
  template <class Pipeline>
  const tally& offer(const Pipeline& policies, int per_second, duration length) {
    tally& seen = tallies_.emplace_back();
    const std::function<void(context&, completion<reply>)> attempt = [this, &seen](context& ctx, auto done) {
      ++seen.requests;
      done.on_cancel([done] { done(fails().returns); });
      waiting_.emplace_back(dependency(ctx), done);
      serve();
    };
    for (const time_point end = clock->now() + length; clock->now() < end; ++seen.calls) {
      clock->advance(exponential(duration(std::chrono::seconds(1)) / per_second));
      const std::function<void(outcome<reply>)> count = [this, &seen,
                                                         began = clock->now()](const auto& ended) {
        if (ended.ok()) seen.latencies.push_back(clock->now() - began);
        if (ended.attempts() == 0) ++seen.shed;
      };
      start_call<reply>(policies, attempt, count, caller());
    }
    return seen;
  }

  const std::shared_ptr<manual_clock> clock = std::make_shared<manual_clock>();
  int workers = std::numeric_limits<int>::max();
  std::function<step(context&)> dependency;
  std::function<call_options()> caller = [] { return call_options{}; };

 private:
  void serve() {
    for (; busy_ < workers && !waiting_.empty(); waiting_.pop_front()) {
      ++busy_;
      clock->call_after(waiting_.front().first.takes, [this, request = waiting_.front()] {
        --busy_;
        serve();
        request.second(request.first.returns);
      });
    }
  }

  std::mt19937 bits_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat
  int busy_ = 0;
  std::deque<std::pair<step, completion<reply>>> waiting_;
  std::deque<tally> tallies_;
};

}  // namespace seawall::test
