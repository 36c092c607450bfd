// The standard pipeline, for those who do not want to choose policies or their order.
//
//     const seawall::standard_pipeline quotes = seawall::pipeline_builder("quotes").standard().build();
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "seawall/pipeline/pipeline.hpp"
#include "seawall/policies/bulkhead/bulkhead.hpp"
#include "seawall/policies/circuit_breaker/circuit_breaker.hpp"
#include "seawall/policies/retry/retry.hpp"
#include "seawall/policies/timeout/timeout.hpp"

namespace seawall {

/// In the order of the policies, outermost first.
struct standard_options {
  /// For the whole call, waits included.
  any_duration timeout = std::chrono::seconds(30);

  /// Without a budget it gets a default one, on the pipeline's clock.
  retry_options retry{};

  circuit_breaker_options circuit_breaker{};
  bulkhead_options bulkhead{.max_concurrent = 100};

  /// If unset, 10 s, or `timeout` if that is shorter.
  std::optional<any_duration> attempt_timeout{};
};

using standard_pipeline = pipeline<timeout, retry, circuit_breaker, bulkhead, timeout>;

namespace detail {

SEAWALL_COLD void check_relation(bool holds, const char* field, duration value, const char* relation,
                                 duration other, const char* reason) {
  if (holds) return;
  const std::string allowed = std::string(relation) + " (" + to_text(other).data() + "), or " + reason;
  bad_option(field, to_text(value).data(), allowed.c_str());
}

inline duration attempt_timeout(const standard_options& options) noexcept {
  return options.attempt_timeout.value_or(smaller<duration>(options.timeout, std::chrono::seconds(10)));
}

/// Refuses options that are each in range, and cannot work together.
SEAWALL_COLD void check(const standard_options& options) {
  const duration attempt = attempt_timeout(options);
  const circuit_breaker_options& breaker = options.circuit_breaker;
  check_positive("standard.timeout", options.timeout);
  check_positive("standard.attempt_timeout", attempt);
  check_relation(attempt <= options.timeout, "standard.attempt_timeout", attempt, "at most standard.timeout",
                 options.timeout, "it could never fire");
  check_relation(breaker.probe_timeout >= attempt, "standard.circuit_breaker.probe_timeout",
                 breaker.probe_timeout, "at least standard.attempt_timeout", attempt,
                 "a probe that is still in time would fail");
  if (breaker.slow) {
    check_relation(breaker.slow->slower_than < options.timeout, "standard.circuit_breaker.slow.slower_than",
                   breaker.slow->slower_than, "below standard.timeout", options.timeout,
                   "no call could be slow and still in time");
  }
}

SEAWALL_COLD shared_object make_budgeted_retry(const void* given, const std::shared_ptr<clock>& time) {
  retry_options options = *static_cast<const retry_options*>(given);
  if (!options.budget) options.budget.emplace(retry_budget_options{}, time);
  return share<retry_rule>(options);
}

}  // namespace detail
}  // namespace seawall
