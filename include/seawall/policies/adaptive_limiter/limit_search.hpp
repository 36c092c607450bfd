// How the adaptive limit moves: the gradient rule, with probes that measure the baseline afresh.
// Plain arithmetic on one round's figures at a time. docs/adaptive-limit.md gives the reasons.
#pragma once

#include "seawall/core/time.hpp"
#include "seawall/detail/attributes.hpp"

namespace seawall {

struct adaptive_limit_options {
  int initial_limit = 20;
  int min_limit = 2;
  int max_limit = 1000;

  /// The limit settles where the mean latency is this many times that of the dependency at rest.
  double tolerance = 1.5;

  /// A greater share of transient failures in a round lowers the limit, whatever the latency.
  double max_failure_rate = 0.1;

  /// The fewest results that a round measures. More are steadier, and slower to react.
  int min_calls = 100;
};

namespace detail {

struct limit_round {
  double latency;  ///< the mean of the successes, in nanoseconds; zero if there were none
  double slowest;
  double failure_rate;
  int peak;      ///< the most calls inside at once
  bool refused;  ///< the limit turned a call away
};

class limit_search {
 public:
  explicit limit_search(const adaptive_limit_options& options) noexcept
      : options_(options), limit_(options.initial_limit) {}

  [[nodiscard]] int limit() const noexcept { return limit_; }
  [[nodiscard]] double baseline() const noexcept { return baseline_; }

  /// Keeps what it has learnt.
  void retune(const adaptive_limit_options& options) noexcept {
    options_ = options;
    limit_ = smaller(larger(limit_, options.min_limit), options.max_limit);
  }

  /// How many results the next round should measure.
  [[nodiscard]] int round_size() const noexcept {
    return larger(static_cast<int>(options_.min_calls * stretch_), 2 * limit_);
  }

  SEAWALL_COLD void learn(const limit_round& round) noexcept {
    if (round.failure_rate > options_.max_failure_rate) return back_off();
    if (round.latency == 0) return;
    // The mean of a long tail needs more samples.
    stretch_ = smaller(larger(larger(round.slowest / round.latency / usual_tail, 0.9 * stretch_), 1.0), 10.0);
    if (wary_for_ > 0) --wary_for_;
    if (before_probe_.limit != 0) return go_on_probing(round);

    if (baseline_ == 0 || round.latency < clearly_lower * baseline_) {
      baseline_ = round.latency;
      baseline_probed_ = false;
      until_probe_ = 1;
    }
    const bool was_cut = cut_to_ < 1;
    cut_to_ = gradient(round.latency) < 0.98 ? cut_to_ * gradient(round.latency) : 1;
    // Cuts that should have drained the queue have not helped, so the baseline may have risen.
    const bool in_vain = was_cut && cut_to_ * options_.tolerance < 1;
    if (round.refused && has_levelled_off(round)) --until_probe_;
    const operating_point now{limit_, round.peak, round.latency};
    if (until_probe_ > 0 && !in_vain) return follow(now, limit_ / 2);
    before_probe_ = now;
    if (!baseline_probed_) baseline_ = round.latency;
    baseline_probed_ = true;
    halve(round);
  }

 private:
  static constexpr int rounds_between_probes = 30;
  static constexpr int wary_rounds = 8;
  static constexpr double clearly_lower = 0.8;
  static constexpr double usual_tail = 6;  ///< the slowest of a round, against its mean

  struct operating_point {
    int limit = 0;
    int peak = 0;
    double latency = 0;
  };

  [[nodiscard]] double gradient(double latency) const noexcept {
    return options_.tolerance * baseline_ / latency;
  }

  // While failures hold the limit back, or it grows and the latency does not, there is no queue to drain.
  [[nodiscard]] bool has_levelled_off(const limit_round& round) const noexcept {
    if (wary_for_ > 0) return false;
    return limit_ == options_.max_limit || gradient(round.latency) < (1 + options_.tolerance) / 2;
  }

  // A limit that is not being used has not been shown to be safe, so it does not grow.
  void follow(const operating_point& from, int least) noexcept {
    double growth = wary_for_ > 0 ? 1.03 : 2;
    if (2 * from.peak < from.limit) growth = 1;
    set(larger<double>(from.limit * smaller(gradient(from.latency), growth), least));
  }

  // While halving the load goes on lowering the latency, there is still a queue in it.
  void go_on_probing(const limit_round& round) noexcept {
    const bool fell = round.latency < clearly_lower * baseline_;
    baseline_ = round.latency;
    if (fell && limit_ > options_.min_limit) return halve(round);
    follow(before_probe_, limit_);
    end_probe();
  }

  void halve(const limit_round& round) noexcept {
    limit_ = larger(smaller(limit_, round.peak) / 2, options_.min_limit);
  }

  void back_off() noexcept {
    const double kept = wary_for_ == wary_rounds ? 0.85 : 0.95;
    limit_ = larger(static_cast<int>(limit_ * kept), options_.min_limit);
    wary_for_ = wary_rounds;
    stretch_ = 1;
    if (before_probe_.limit != 0) end_probe();
  }

  void end_probe() noexcept {
    before_probe_ = {};
    until_probe_ = rounds_between_probes;
    cut_to_ = 1;
  }

  // Rounds up, so that a small limit can grow.
  void set(double wanted) noexcept {
    const auto bounded = smaller<double>(larger<double>(wanted, options_.min_limit), options_.max_limit);
    limit_ = static_cast<int>(bounded + 0.999);
  }

  adaptive_limit_options options_;
  int limit_;
  double baseline_ = 0;
  double stretch_ = 1;            ///< of a round, against `min_calls`
  operating_point before_probe_;  ///< its limit is zero unless a probe is under way
  bool baseline_probed_ = false;  ///< if not, it may have been measured under any load
  int until_probe_ = 1;
  double cut_to_ = 1;  ///< the share of the limit that an unbroken run of cuts has left
  int wary_for_ = 0;   ///< rounds of slow growth, after failures
};

}  // namespace detail
}  // namespace seawall
