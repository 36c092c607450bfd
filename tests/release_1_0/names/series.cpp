// The series that a watched pipeline exports, which users' dashboards and alerts name.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <fstream>
#include <seawall/adapters/prometheus.hpp>
#include <seawall/testing.hpp>
#include <set>

#include "checks.hpp"

namespace release_1_0 {

/// Each as "type name label=value label=value".
inline std::set<std::string> exported_by(const metrics& counts) {
  std::set<std::string> all;
  for (const prometheus::MetricFamily& family : prometheus_collector(counts).Collect()) {
    const bool counts_up = family.type == prometheus::MetricType::Counter;
    const bool is_gauge = family.type == prometheus::MetricType::Gauge;
    for (const prometheus::ClientMetric& series : family.metric) {
      std::string line = (counts_up ? "counter " : is_gauge ? "gauge " : "histogram ") + family.name;
      for (const auto& label : series.label) line += ' ' + label.name + '=' + label.value;
      all.insert(line);
    }
  }
  return all;
}

struct shut_gate {
  static admission<int> acquire(const context& /*ctx*/) { return rejection{errc::refused}; }
  static void complete(int /*permit*/, verdict /*result*/, const context& /*ctx*/) {}
};

TEST(series, each_of_the_release_is_still_exported) {
  const metrics counts;
  const auto every_kind = counts.watch(pipeline_builder("every_kind")
                                           .fallback(1)
                                           .cache<int>()
                                           .timeout(1s)
                                           .retry({.budget = retry_budget()})
                                           .hedge({.budget = retry_budget()})
                                           .failover()
                                           .circuit_breaker()
                                           .throttle()
                                           .rate_limit({.permits = 1})
                                           .adaptive_limit()
                                           .bulkhead()
                                           .per_key<circuit_breaker>({})
                                           .per_key<bulkhead>({})
                                           .per_key<rate_limiter>({.permits = 1})
                                           .per_key<adaptive_limiter>({})
                                           .per_key<throttler>({})
                                           .adaptive_timeout()
                                           .timeout(1s)
                                           .thread_pool({.threads = 1})
                                           .inject_faults({})
                                           .build());
  const auto gated = counts.watch(pipeline_builder("gated").with(shut_gate()).build());
  EXPECT_FALSE(gated.try_call(action).ok());

  const std::set<std::string> exported = exported_by(counts);
  std::ifstream file(SUITE "/names/series.txt");
  int lines = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    ++lines;
    EXPECT_TRUE(exported.contains(line)) << line;
  }
  EXPECT_GT(lines, 100);
}

}  // namespace release_1_0
