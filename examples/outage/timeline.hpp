// Prints a pipeline's decisions as they happen. To stay readable it shows every breaker transition, but only
// the first decision of any other kind in each phase; the rest are summed up. Thread-safe.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include <seawall/core/event.hpp>

#include "scenario.hpp"

namespace outage {

struct decisions {
  int calls = 0;
  int retries = 0;
  int timeouts = 0;
  int bulkhead_refusals = 0;
  int breaker_refusals = 0;
  int fallbacks = 0;
  int openings = 0;
  int probes = 0;
  int closings = 0;
};

class timeline {
 public:
  explicit timeline(clock::time_point start) : start_(start) {}

  void begin_phase(const phase& next);
  void record(const seawall::event& event);

  /// Prints what was decided since the last summary.
  void summarize();

  [[nodiscard]] decisions totals() const;

 private:
  void record_transition(seawall::circuit_transition change);
  void print_first(std::string_view topic, std::string_view text);
  void print(std::string_view topic, std::string_view text) const;

  clock::time_point start_;
  mutable std::mutex mutex_;
  std::set<std::string> shown_;  // the topics printed in this phase
  decisions totals_;
  decisions summarized_;
};

}  // namespace outage
