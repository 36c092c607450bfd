// Experiment 3: ten times the traffic that a server can take, and then half of its capacity goes.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model.hpp"
#include "report.hpp"

namespace overload {
namespace {

struct surge_case {
  const char* name;
  server_shape whole;
  server_shape halved;
};

// Each serves 200 requests a second, and then 100.
constexpr std::array<surge_case, 4> surge_cases{{
    {"20 workers, then 10", {20, 100ms, 0.5, 1000}, {10, 100ms, 0.5, 1000}},
    {"4 steady workers, then 2", {4, 20ms, 0.1, 1000}, {2, 20ms, 0.1, 1000}},
    {"40 erratic workers, then half as fast", {40, 200ms, 1, 1000}, {40, 400ms, 1, 1000}},
    {"20 workers and no queue, then 10", {20, 100ms, 0.5, 0}, {10, 100ms, 0.5, 0}},
}};

constexpr duration settling = 8s;
constexpr duration halving = 20s;
constexpr duration surge_ends = 40s;

struct surge_record {
  std::vector<double> goodput = std::vector<double>(surge_ends / 1s);
  std::vector<double> limit = goodput;
  std::vector<std::vector<duration>> latencies{
      goodput.size()};  ///< of successes, by the second they ended in

  [[nodiscard]] double p99(duration from, duration to) const {
    std::vector<duration> all;
    for (auto second = latencies.begin() + from / 1s; second != latencies.begin() + to / 1s; ++second) {
      all.insert(all.end(), second->begin(), second->end());
    }
    return p99_of(all);
  }

  [[nodiscard]] std::vector<double> p99_each_second() const {
    std::vector<double> each;
    for (const std::vector<duration>& second : latencies) each.push_back(p99_of(second));
    return each;
  }
};

// The surge is there from the first call, so the limiter never sees the server at rest.
surge_record face(const surge_case& shapes, unsigned seed, bool limited) {
  world place(seed);
  server backend(place, shapes.whole);
  place.clock->call_after(halving, [&] { backend.reshape(shapes.halved); });
  const seawall::adaptive_limiter limiter({}, place.clock);
  const client policies = limited ? client(place.builder().with(limiter).timeout(3s).build())
                                  : client(place.builder().timeout(3s).build());

  surge_record seen;
  const operation attempt = [&](seawall::context&, const respond& done) { backend.request(done); };
  const auto call = [&] {
    start(policies, attempt, [&, began = place.now()](const seawall::outcome<reply>& ended) {
      if (!ended.ok() || place.now() >= surge_ends) return;
      count_at(seen.goodput, place.now());
      seen.latencies[static_cast<std::size_t>(place.now() / 1s)].push_back(place.now() - began);
    });
  };
  for (double& limit : seen.limit) {
    place.offer(10 * 0.8 * shapes.whole.capacity(), place.now() + 1s, call);
    limit = limiter.snapshot().limit;
  }
  place.drain();
  return seen;
}

double unloaded_p99(const server_shape& shape) {
  world place(0);
  std::vector<duration> alone(10'000);
  for (duration& latency : alone) latency = place.around(shape.service, shape.spread);
  return p99_of(alone);
}

/// The worst seen, as shares of the capacity and of the unloaded p99.
struct surge_score {
  double goodput = 1e9;
  double p99 = 0;

  void add(const surge_score& other) { *this = {std::min(goodput, other.goodput), std::max(p99, other.p99)}; }
};

}  // namespace

void surge(report& out) {
  fmt::print("\n3. Ten times the traffic (worst of {} seeds)\n\n", out.seeds);
  fmt::print("| Server | Goodput | p99 | Goodput, halved | p99, halved |\n|---|--:|--:|--:|--:|\n");
  surge_score worst_whole;
  surge_score worst_halved;
  surge_record shown;
  for (const surge_case& shapes : surge_cases) {
    const double whole_p99 = unloaded_p99(shapes.whole);
    const double halved_p99 = unloaded_p99(shapes.halved);
    surge_score whole;
    surge_score halved;
    for (unsigned seed = 1; seed <= out.seeds; ++seed) {
      const surge_record seen = face(shapes, seed, true);
      whole.add({mean_of(seen.goodput, settling, halving) / shapes.whole.capacity(),
                 seen.p99(settling, halving) / whole_p99});
      halved.add({mean_of(seen.goodput, halving + settling, surge_ends) / shapes.halved.capacity(),
                  seen.p99(halving + settling, surge_ends) / halved_p99});
      if (seed == 1 && &shapes == &surge_cases.front()) shown = seen;
    }
    fmt::print("| {} | {:.0f}% | {:.2f} | {:.0f}% | {:.2f} |\n", shapes.name, 100 * whole.goodput, whole.p99,
               100 * halved.goodput, halved.p99);
    worst_whole.add(whole);
    worst_halved.add(halved);
  }

  const surge_record unlimited = face(surge_cases.front(), 1, false);
  const double collapsed =
      mean_of(unlimited.goodput, settling, halving) / surge_cases.front().whole.capacity();
  fmt::print("\n");
  out.at_most("goodput with no limit", collapsed, 0.05);
  out.at_least("goodput", worst_whole.goodput, 0.9);
  out.at_most("p99 against unloaded", worst_whole.p99, 3);
  out.at_least("goodput at half the capacity", worst_halved.goodput, 0.9);
  out.at_most("p99 at half the capacity", worst_halved.p99, 3);

  const auto steps = [](double before, double after) {
    std::vector<double> each(halving / 1s, before);
    each.resize(surge_ends / 1s, after);
    return each;
  };
  const auto& [name, whole, halved] = surge_cases.front();
  out.draw_lines("overload-surge.svg",
                 {{"Calls a second that succeed, of 1,600 offered",
                   {{"capacity", steps(whole.capacity(), halved.capacity())},
                    {"no limit", unlimited.goodput},
                    {"adaptive limit", shown.goodput}}},
                  {"p99 of those calls, in milliseconds",
                   {{"unloaded", steps(unloaded_p99(whole), unloaded_p99(halved))},
                    {"adaptive limit", shown.p99_each_second()}}},
                  {"Concurrency",
                   {{"workers", steps(whole.workers, halved.workers)}, {"adaptive limit", shown.limit}}}});
}

}  // namespace overload
