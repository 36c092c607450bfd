// Experiments 4 and 5: hedging where one reply in fifty is far slower than the rest, and where slow replies
// come from a queue.

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "model.hpp"
#include "report.hpp"

namespace overload {
namespace {

constexpr server_shape straggling{
    .workers = 20, .service = 10ms, .spread = 0.2, .queue = 1000, .stragglers = 0.02};

struct tail_record {
  double p50 = 0;
  double p99 = 0;
  double extra_requests = 0;  ///< as a share of the calls

  /// Keeps the worse of each figure.
  void add(const tail_record& other) {
    *this = {std::max(p50, other.p50), std::max(p99, other.p99),
             std::max(extra_requests, other.extra_requests)};
  }
};

constexpr server_shape busy{.workers = 4, .service = 10ms, .spread = 0.1, .queue = 100'000};

tail_record call_hedged(const server_shape& shape, double per_second, unsigned seed,
                        std::optional<seawall::hedge_options> hedging, bool budgeted = true) {
  world place(seed);
  server backend(place, shape);
  if (hedging && budgeted) hedging->budget = seawall::retry_budget({}, place.clock);
  const client policies =
      hedging ? client(place.builder().hedge(*hedging).build()) : client(place.builder().build());

  double requests = 0;
  std::vector<duration> latencies;
  const operation attempt = [&](seawall::context&, const respond& done) {
    ++requests, backend.request(done);
  };
  place.offer(per_second, 20s, [&] {
    start(policies, attempt, [&, began = place.now()](const seawall::outcome<reply>& ended) {
      latencies.push_back(ended.ok() ? place.now() - began : duration::max());
    });
  });
  place.drain();
  return {percentile_of(latencies, 50), p99_of(latencies),
          requests / static_cast<double>(latencies.size()) - 1};
}

}  // namespace

void stragglers(report& out) {
  fmt::print("\n4. Slow replies (worst of {} seeds)\n\n", out.seeds);
  fmt::print("| Client | p99 | Times better | More requests |\n|---|--:|--:|--:|\n");
  std::vector<double> unhedged;
  for (unsigned seed = 1; seed <= out.seeds; ++seed)
    unhedged.push_back(call_hedged(straggling, 400, seed, {}).p99);
  const double plain = *std::max_element(unhedged.begin(), unhedged.end());
  fmt::print("| No hedge | {:.0f} ms | | |\n", plain);

  panel latency{"p99, in milliseconds", {{"No hedge", {plain}}}};
  panel load{"Requests for 100 calls", {{"No hedge", {100}}}};
  double least_gain = 1e9;
  double most_extra = 0;
  for (const auto& [name, options] :
       {std::pair{"After 15 ms", seawall::hedge_options{.delay = 15ms}},
        std::pair{"After the p95", seawall::hedge_options{.percentile = 0.95}}}) {
    tail_record worst;
    double gain = 1e9;
    for (unsigned seed = 1; seed <= out.seeds; ++seed) {
      const tail_record seen = call_hedged(straggling, 400, seed, options);
      worst.add(seen);
      gain = std::min(gain, unhedged[seed - 1] / seen.p99);
    }
    fmt::print("| {} | {:.0f} ms | {:.1f} | {:.1f}% |\n", name, worst.p99, gain, 100 * worst.extra_requests);
    latency.data.push_back({name, {worst.p99}});
    load.data.push_back({name, {100 * (1 + worst.extra_requests)}});
    least_gain = std::min(least_gain, gain);
    most_extra = std::max(most_extra, worst.extra_requests);
  }

  fmt::print("\n");
  out.at_least("times that hedging cuts p99", least_gain, 5);
  out.at_most("more requests", most_extra, 0.06);
  out.draw_bars("overload-stragglers.svg", {latency, load});
}

void busy_hedge(report& out) {
  fmt::print("\n5. Hedging at 88% load (worst of {} seeds)\n\n", out.seeds);
  fmt::print("| Client | p50 | p99 | More requests |\n|---|--:|--:|--:|\n");
  panel latency{"p50, in milliseconds", {}};
  panel load{"Requests for 100 calls", {}};
  const auto measure = [&](const char* name, const std::optional<seawall::hedge_options>& options,
                           bool budgeted) {
    tail_record worst;
    for (unsigned seed = 1; seed <= out.seeds; ++seed)
      worst.add(call_hedged(busy, 0.88 * busy.capacity(), seed, options, budgeted));
    fmt::print("| {} | {:.0f} ms | {:.0f} ms | {:.1f}% |\n", name, worst.p50, worst.p99,
               100 * worst.extra_requests);
    latency.data.push_back({name, {worst.p50}});
    load.data.push_back({name, {100 * (1 + worst.extra_requests)}});
    return worst;
  };
  const tail_record plain = measure("No hedge", {}, false);
  tail_record hedged = measure("After 15 ms", seawall::hedge_options{.delay = 15ms}, true);
  hedged.add(measure("After the p95", seawall::hedge_options{.percentile = 0.95}, true));
  hedged.add(measure("15 ms, no budget", seawall::hedge_options{.delay = 15ms}, false));

  fmt::print("\n");
  out.at_most("p50 against no hedge", hedged.p50 / plain.p50, 1.5);
  out.at_most("more requests", hedged.extra_requests, 0.05);
  out.draw_bars("overload-busy-hedge.svg", {latency, load});
}

}  // namespace overload
