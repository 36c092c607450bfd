// Settings that are in range, and yet have no effect or can hardly be meant. docs/config-file.md lists them.
// A way to switch a policy off, such as one attempt or an unlimited timeout, is meant.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "seawall/registry/policy_entry.hpp"

namespace seawall::detail {

/// A policy, and the path of its options.
struct placed_policy {
  const policy_entry* entry;
  std::string path;

  /// Null if it is of another kind.
  template <class Options>
  [[nodiscard]] const Options* as() const noexcept {
    return is_kind<Options>(*entry->kind) ? static_cast<const Options*>(entry->options.get()) : nullptr;
  }
};

/// One setting can reach several policies, as a default or in a shared policy. It gets at most one warning.
class warning_list {
 public:
  SEAWALL_COLD void add(std::string_view path, std::string_view problem) {
    note(path, problem).is_due = true;
  }

  /// The warning is dropped if the setting has an effect anywhere.
  SEAWALL_COLD void add_unless(bool has_effect, std::string_view path, std::string_view problem) {
    if (has_effect) {
      in_effect_.emplace(path, true);
    } else {
      note(path, problem);
    }
  }

  [[nodiscard]] SEAWALL_COLD std::vector<config_warning> all() const {
    std::vector<config_warning> due;
    for (const auto& [path, one] : noted_) {
      if (one.is_due || !in_effect_.contains(path)) due.push_back({one_line(path), one_line(one.problem)});
    }
    return due;
  }

 private:
  struct entry {
    std::string problem;
    bool is_due = false;
  };

  entry& note(std::string_view path, std::string_view problem) {
    return noted_.try_emplace(std::string(path), entry{std::string(problem)}).first->second;
  }

  by_name<entry> noted_;
  by_name<bool> in_effect_;
};

/// Looks at one policy, among those outside it and inside it.
class policy_review {
 public:
  policy_review(std::span<const placed_policy> pipeline, std::size_t index, warning_list& warnings) noexcept
      : policy_(pipeline[index]), inside_(pipeline.subspan(index + 1)), warnings_(warnings) {
    for (const placed_policy& outer : pipeline.first(index)) deadline_ = smaller(deadline_, limit_of(outer));
  }

  SEAWALL_COLD void run() {
    if (const auto* options = policy_.as<timeout_options>()) review(*options);
    if (const auto* options = policy_.as<adaptive_timeout_options>()) review(*options);
    if (const auto* options = policy_.as<retry_options>()) review(*options);
    if (const auto* options = policy_.as<hedge_options>()) review(*options);
    if (const auto* options = policy_.as<fault_options>()) review(*options);
    if (const auto* options = policy_.as<retry_budget_options>()) review(*options, "");
    if (const auto* options = policy_.as<circuit_breaker_options>()) review(*options, "");
    if (const auto* options = policy_.as<bulkhead_options>()) review(*options, "");
    if (const auto* options = policy_.as<throttle_options>()) review(*options, "");
    if (const auto* options = policy_.as<failover_options>())
      review(options->circuit_breaker, "circuit_breaker.");
    if (const auto* table = policy_.as<keyed_options<circuit_breaker>>())
      review(table->each, "circuit_breaker.");
    if (const auto* table = policy_.as<keyed_options<bulkhead>>()) review(table->each, "bulkhead.");
    if (const auto* table = policy_.as<keyed_options<throttler>>()) review(table->each, "throttle.");
    if (const shared<policy_entry>& budget = policy_.entry->budget; budget && budget->kind != nullptr)
      review(*static_cast<const retry_budget_options*>(budget->options.get()), "budget.");
  }

 private:
  static constexpr duration unlimited = duration::max();

  void review(const timeout_options& options) {
    if (options.limit == unlimited) return;
    idle_unless(options.limit <= deadline_, "limit",
                is(options.limit) + ", and never passes" + outer_timeout());
  }

  void review(const adaptive_timeout_options& options) {
    idle_unless(options.min_limit <= deadline_, "min_limit",
                is(options.min_limit) + ", and never passes" + outer_timeout());
    if (options.margin < 20) return;
    warn("margin", is(options.margin) + " times the percentile; for " + text_of(options.margin) +
                       "% more, write " + text_of(1 + options.margin / 100));
  }

  void review(const retry_options& options) {
    if (options.max_attempts == 1) return;
    const duration wait = backoff_access::shortest_first_wait(options.backoff);
    const std::string too_short = ", which the first backoff outlasts, so nothing is retried";
    if (options.max_elapsed == duration::zero()) {
      warn("max_elapsed", "is 0s, so nothing is retried; for no limit, write \"unlimited\"");
    } else if (options.max_elapsed < wait) {
      warn("max_elapsed", is(options.max_elapsed) + too_short);
    }
    if (options.max_retry_after && *options.max_retry_after < wait)
      warn("max_retry_after", is(*options.max_retry_after) + too_short);
    if (deadline_ != unlimited && deadline_ <= wait)
      warn("backoff", "waits too long for any retry to start" + outer_timeout());
  }

  void review(const hedge_options& options) {
    if (options.max_attempts == 1) return;
    if (!options.percentile && options.delay != unlimited) {
      idle_unless(options.delay < deadline_, "delay",
                  is(options.delay) + ", so no slow call is hedged" + outer_timeout());
    }
    for (const placed_policy& inner : inside_) {
      const auto* const pool = inner.as<thread_pool_options>();
      const auto* const permits = inner.as<bulkhead_options>();
      const char* const problem = "is 1, so the attempts of the hedge outside it cannot overlap";
      if (pool != nullptr && pool->threads == 1) warnings_.add(path_of(inner, "threads"), problem);
      if (permits != nullptr && permits->max_concurrent == 1)
        warnings_.add(path_of(inner, "max_concurrent"), problem);
    }
  }

  void review(const fault_options& options) {
    const bool has_latency = options.latency != duration::zero();
    if (!has_latency && !options.max_latency) return;
    idle_unless(options.latency_rate > 0, has_latency ? "latency" : "max_latency",
                is(has_latency ? options.latency : *options.max_latency) +
                    ", but latency_rate is 0, so no call is delayed");
  }

  void review(const retry_budget_options& options, const std::string& parent) {
    if (options.ratio <= 1) return;
    warn(parent + "ratio", is(options.ratio) + " retries for each call, or " + text_of(options.ratio * 100) +
                               "%" + as_percentage(options.ratio));
  }

  void review(const circuit_breaker_options& options, const std::string& parent) {
    const duration longest = longest_call();
    if (options.slow) {
      idle_unless(options.slow->slower_than < longest, parent + "slow.slower_than",
                  is(options.slow->slower_than) + ", so no call is slow and still within its timeout of " +
                      text_of(longest));
    }
    if (options.growth && options.growth->factor > 1) {
      idle_unless(options.growth->cap > options.open_for, parent + "growth.cap",
                  is(options.growth->cap) + ", as open_for is, so that never grows");
    }
    const duration attempt = smaller(deadline_, inner_timeout());
    if (inner_timeout() != unlimited && options.probe_timeout < attempt) {
      warn(parent + "probe_timeout", is(options.probe_timeout) +
                                         ", so a probe can fail while within its timeout of " +
                                         text_of(attempt));
    }
  }

  void review(const bulkhead_options& options, const std::string& parent) {
    if (options.max_wait == unlimited) return;
    if (options.max_wait != duration::zero()) {
      idle_unless(options.max_queued != 0, parent + "max_wait",
                  is(options.max_wait) + ", but max_queued is 0, so no call waits");
    } else if (options.max_queued != 0) {
      warn(parent + "max_wait",
           "is 0s, so no call waits in spite of max_queued; for no limit, write \"unlimited\"");
    }
  }

  void review(const throttle_options& options, const std::string& parent) {
    if (options.ratio >= 100) {
      warn(parent + "ratio",
           is(options.ratio) + " calls for each one accepted" + as_percentage(options.ratio));
    }
    if (options.min_pass_rate == 1)
      warn(parent + "min_pass_rate", "is 1, so no call is shed" + as_percentage(1));
  }

  static duration limit_of(const placed_policy& policy) noexcept {
    if (const auto* fixed = policy.as<timeout_options>()) return fixed->limit;
    const auto* adaptive = policy.as<adaptive_timeout_options>();
    return adaptive != nullptr ? duration(adaptive->max_limit) : unlimited;
  }

  /// Of the first timeout inside, if no retry or hedge can start it again.
  [[nodiscard]] duration inner_timeout() const noexcept {
    for (const placed_policy& inner : inside_) {
      if (inner.as<retry_options>() != nullptr || inner.as<hedge_options>() != nullptr) break;
      if (limit_of(inner) != unlimited) return limit_of(inner);
    }
    return unlimited;
  }

  /// How long a call that is in time can take. Any policy before the timeout inside may add a wait.
  [[nodiscard]] duration longest_call() const noexcept {
    return smaller(deadline_, inside_.empty() ? unlimited : limit_of(inside_.front()));
  }

  static std::string path_of(const placed_policy& policy, std::string_view key) {
    const policy_entry& entry = *policy.entry;
    const std::string path = ((entry.origins ? entry.path_in_file : policy.path) + '.').append(key);
    return entry.origins ? entry.origins->of(path) : path;
  }

  void warn(std::string_view key, std::string_view problem) { warnings_.add(path_of(policy_, key), problem); }

  void idle_unless(bool has_effect, std::string_view key, std::string_view problem) {
    warnings_.add_unless(has_effect, path_of(policy_, key), problem);
  }

  static std::string text_of(double number) { return to_text(number).data(); }
  static std::string text_of(duration length) {
    return length == unlimited ? "unlimited" : to_text(length).data();
  }
  static std::string is(const auto& value) { return "is " + text_of(value); }

  static std::string as_percentage(double number) {
    return "; for " + text_of(number) + "%, write " + text_of(number / 100);
  }

  [[nodiscard]] std::string outer_timeout() const {
    return " within the timeout of " + text_of(deadline_) + " outside it";
  }

  const placed_policy& policy_;
  std::span<const placed_policy> inside_;
  warning_list& warnings_;
  duration deadline_ = unlimited;  ///< the shortest timeout outside
};

}  // namespace seawall::detail
