// Experiment 4: one reply in fifty is fifty times slower than the rest.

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
  double p99 = 0;
  double extra_requests = 0;  ///< as a share of the calls
};

tail_record call_stragglers(unsigned seed, std::optional<seawall::hedge_options> hedging) {
  world place(seed);
  server backend(place, straggling);
  if (hedging) hedging->budget = seawall::retry_budget({}, place.clock);
  const client policies =
      hedging ? client(place.builder().hedge(*hedging).build()) : client(place.builder().build());

  double requests = 0;
  std::vector<duration> latencies;
  const operation attempt = [&](seawall::context&, const respond& done) {
    ++requests, backend.request(done);
  };
  place.offer(400, 20s, [&] {
    start(policies, attempt, [&, began = place.now()](const seawall::outcome<reply>& ended) {
      latencies.push_back(ended.ok() ? place.now() - began : duration::max());
    });
  });
  place.drain();
  return {p99_of(latencies), requests / static_cast<double>(latencies.size()) - 1};
}

}  // namespace

void stragglers(report& out) {
  fmt::print("\n4. Slow replies (worst of {} seeds)\n\n", out.seeds);
  fmt::print("| Client | p99 | Times better | More requests |\n|---|--:|--:|--:|\n");
  std::vector<double> unhedged;
  for (unsigned seed = 1; seed <= out.seeds; ++seed) unhedged.push_back(call_stragglers(seed, {}).p99);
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
      const tail_record seen = call_stragglers(seed, options);
      worst = {std::max(worst.p99, seen.p99), std::max(worst.extra_requests, seen.extra_requests)};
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

}  // namespace overload
