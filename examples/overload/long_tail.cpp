// Experiment 6: a server with no queue, some of whose replies are very slow. The limit should shed nothing.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "model.hpp"
#include "report.hpp"

namespace overload {
namespace {

constexpr int plenty = 1'000'000;
constexpr duration tail_ends = 40s;

constexpr std::array<std::pair<const char*, server_shape>, 4> tails{{
    {"5 ms, but 2% take 755 ms", {plenty, 5ms, 0, 0, 0.02, 151}},
    {"5 ms, but 0.5% take 2 s", {plenty, 5ms, 0, 0, 0.005, 400}},
    {"5 ms, but 10% take 100 ms", {plenty, 5ms, 0, 0, 0.1, 20}},
    {"20 ms, with a spread of 7", {plenty, 20ms, 7, 0}},
}};

struct shed_record {
  std::vector<double> offered = std::vector<double>(tail_ends / 1s);
  std::vector<double> shed = offered;
  std::vector<double> limit = offered;
  std::vector<double> most_inside = offered;

  /// The greatest share of calls that is shed in any period of this length.
  [[nodiscard]] double worst_share(duration period) const { return worst_ratio(shed, offered, period); }
};

shed_record call_tail(const server_shape& shape, unsigned seed) {
  world place(seed);
  server backend(place, shape);
  const seawall::adaptive_limiter limiter({}, place.clock);
  const client policies = place.builder().with(limiter).build();

  shed_record seen;
  const operation attempt = [&](seawall::context&, const respond& done) { backend.request(done); };
  for (std::size_t second = 0; second != seen.limit.size(); ++second) {
    place.offer(500, place.now() + 1s, [&] {
      ++seen.offered[second];
      start(policies, attempt, [&, second](const seawall::outcome<reply>& ended) {
        if (was_shed(ended)) ++seen.shed[second];
      });
      seen.most_inside[second] = std::max<double>(seen.most_inside[second], limiter.snapshot().in_use);
    });
    seen.limit[second] = limiter.snapshot().limit;
  }
  place.drain();
  return seen;
}

}  // namespace

void long_tail(report& out) {
  fmt::print("\n6. A long tail and no queue (worst of {} seeds)\n\n", out.seeds);
  fmt::print("| Time for a request | Shed | Shed, worst 5 s |\n|---|--:|--:|\n");
  double most = 0;
  double most_in_5s = 0;
  shed_record shown;
  for (const auto& tail : tails) {
    double share = 0;
    double share_in_5s = 0;
    for (unsigned seed = 1; seed <= out.seeds; ++seed) {
      const shed_record seen = call_tail(tail.second, seed);
      share = std::max(share, seen.worst_share(tail_ends));
      share_in_5s = std::max(share_in_5s, seen.worst_share(5s));
      if (seed == 1 && &tail == &tails.front()) shown = seen;
    }
    fmt::print("| {} | {:.2f}% | {:.2f}% |\n", tail.first, 100 * share, 100 * share_in_5s);
    most = std::max(most, share);
    most_in_5s = std::max(most_in_5s, share_in_5s);
  }

  fmt::print("\n");
  out.at_most("percent shed", 100 * most, 0.5);
  out.at_most("percent shed, worst 5 s", 100 * most_in_5s, 2);
  out.draw_lines("overload-long-tail.svg",
                 {{"Concurrency, where 2% of replies take 755 ms and the rest 5 ms",
                   {{"most calls inside", shown.most_inside}, {"adaptive limit", shown.limit}}}});
}

}  // namespace overload
