// Counters, gauges and latency histograms for the pipelines that ask for them. Others pay nothing.
//
//     const seawall::metrics metrics;
//     const auto quotes = metrics.watch(seawall::pipeline_builder("quotes").retry().build());
//     const seawall::metrics_snapshot seen = metrics.snapshot();
//
// Copies share one set of counters. Thread-safe. Neither it nor its pipelines need outlive the other.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "seawall/metrics/ledger.hpp"
#include "seawall/metrics/snapshot.hpp"
#include "seawall/seawall.hpp"

namespace seawall {
namespace detail {

struct metrics_access;

template <class P>
concept not_watched_already = policy<P> && !std::is_same_v<P, metered>;

SEAWALL_COLD std::vector<any_duration> default_latency_buckets() {
  std::vector<any_duration> bounds;
  for (duration decade = std::chrono::microseconds(100); decade <= std::chrono::seconds(10); decade *= 10) {
    bounds.insert(bounds.end(), {decade, decade * 5 / 2, decade * 5});
  }
  return bounds;
}

}  // namespace detail

struct metrics_options {
  /// The histograms' upper bounds: at most 24, rising. By default 100us, 250us, 500us, 1ms and so on, to 50s.
  std::vector<any_duration> latency_buckets = detail::default_latency_buckets();

  /// How many pipeline names are kept. To make room, one whose pipelines are all gone is forgotten.
  int max_names = 1000;
};

class metrics {
 public:
  explicit metrics(const metrics_options& options = {})
      : ledger_(detail::share<detail::ledger>(checked(options).latency_buckets,
                                              static_cast<std::size_t>(options.max_names))) {}

  /// Returns a pipeline that shares the settings and policies of `policies`, and whose calls are counted
  /// under its name. Calls on `policies` itself are not. Throws `std::invalid_argument` if `max_names` are in
  /// use.
  template <detail::not_watched_already... Policies>
  [[nodiscard]] pipeline<metered, Policies...> watch(const pipeline<Policies...>& policies) const {
    const std::array<const detail::policy_kind*, sizeof...(Policies)> kinds{
        &detail::kind_of<detail::state_of<Policies>>...};
    const detail::policy_stack& inner = detail::pipeline_access::stack_of(policies);
    return detail::pipeline_access::build<pipeline<metered, Policies...>>(
        finished{detail::ledger::watch(ledger_, inner, kinds, inner.env->name)});
  }

  /// Series are read one after another, so those of a call in flight may disagree.
  [[nodiscard]] metrics_snapshot snapshot() const { return ledger_->snapshot(); }

 private:
  friend detail::metrics_access;

  /// Stands in for a draft.
  struct finished {
    std::shared_ptr<const detail::policy_stack> made;

    std::shared_ptr<const detail::policy_stack> build(std::size_t count, void** states) const {
      for (std::size_t index = 0; index != count; ++index) states[index] = made->slots[index].get();
      return made;
    }
  };

  SEAWALL_COLD static const metrics_options& checked(const metrics_options& options) {
    detail::check_length("metrics.latency_buckets", options.latency_buckets.size(), 0,
                         detail::call_tally::most_buckets, "bounds");
    duration least(1);
    for (const duration bound : options.latency_buckets) {
      detail::check_between<duration>("metrics.latency_buckets[i]", bound, least, std::chrono::hours(24));
      least = bound + duration(1);
    }
    detail::check_between("metrics.max_names", options.max_names, 1, 100'000);
    return options;
  }

  detail::shared<detail::ledger> ledger_;
};

namespace detail {

struct metrics_access {
  /// For a pipeline whose policies are known only at run time. See `ledger::watch`.
  static std::shared_ptr<const policy_stack> watch(const metrics& counts, const policy_stack& inner,
                                                  std::span<const policy_kind* const> kinds,
                                                  const std::string& name) {
    return ledger::watch(counts.ledger_, inner, kinds, name);
  }
};

}  // namespace detail
}  // namespace seawall
