// What the adaptive limit measures between two of its moves.
#pragma once

namespace seawall::detail {

/// Times are in nanoseconds, and are of the results that did not fail.
struct limit_round {
  int results = 0;
  int failures = 0;
  int cut_short = 0;   ///< calls that their callers gave up, which need not be among the results
  double latency = 0;  ///< the mean; zero if all failed
  double mean_square = 0;
  double slowest = 0;
  int peak = 0;          ///< the most calls inside at once
  int growth = 0;        ///< how many more were inside at its end than at its start
  bool refused = false;  ///< the limit turned a call away

  [[nodiscard]] int timed() const noexcept { return results - failures; }
  [[nodiscard]] double failure_rate() const noexcept { return static_cast<double>(failures) / results; }

  /// The variance of the latencies, over the square of their mean.
  [[nodiscard]] double spread() const noexcept { return mean_square / (latency * latency) - 1; }

  /// The mean is too low, because slow calls are missing: their callers gave up, or they are still inside.
  [[nodiscard]] bool is_partial() const noexcept {
    return cut_short > results / 20 || (growth > results / 20 && spread() > 2);
  }
};

}  // namespace seawall::detail
