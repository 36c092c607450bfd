// Experiment 1: 100 clients each update one row once. A write fails if the row has changed since it was read.

#include <fmt/core.h>

#include "model.hpp"
#include "report.hpp"

namespace overload {
namespace {

constexpr int contenders = 100;

struct contest {
  double writes = 0;
  double milliseconds = 0;
  double updates = 0;
};

contest contend(const seawall::retry_options& retries, unsigned seed) {
  world place(seed);
  const client policies = place.builder().retry(retries).build();
  const auto after_hops = [&](int hops, const std::function<void()>& next) {
    duration way{};
    for (int hop = 0; hop < hops; ++hop) way += place.around(10ms, 0.2);
    place.clock->call_after(way, next);
  };

  contest result;
  int version = 0;
  const operation update = [&](seawall::context&, const respond& done) {
    after_hops(1, [&, done] {
      after_hops(2, [&, done, read = version] {
        ++result.writes;
        const bool unchanged = version == read;
        if (unchanged) ++version;
        after_hops(1, [=] { done(unchanged ? reply::success() : reply::not_sent()); });
      });
    });
  };
  for (int started = 0; started < contenders; ++started) {
    start(policies, update, [&](const seawall::outcome<reply>& ended) {
      if (ended.ok()) ++result.updates;
      result.milliseconds = 1000 * in_seconds(place.now());
    });
  }
  place.drain();
  return result;
}

}  // namespace

void contention(report& out) {
  fmt::print("\n1. {} clients contend for one row (mean of {} seeds)\n\n", contenders, out.seeds);
  fmt::print("| Backoff | Writes tried | Time to finish |\n|---|--:|--:|\n");
  panel work{"Writes tried, for 100 updates", {}};
  panel time{"Time until the last client finishes, in milliseconds", {}};
  double updates = 0;
  const auto measure = [&](const char* name, const auto& backoff) {
    contest mean;
    for (unsigned seed = 1; seed <= out.seeds; ++seed) {
      const contest one = contend({.max_attempts = 1000, .backoff = backoff}, seed);
      mean.writes += one.writes / out.seeds;
      mean.milliseconds += one.milliseconds / out.seeds;
      updates += one.updates;
    }
    fmt::print("| {} | {:.0f} | {:.1f} s |\n", name, mean.writes, mean.milliseconds / 1000);
    work.data.push_back({name, {mean.writes}});
    time.data.push_back({name, {mean.milliseconds}});
    return mean;
  };

  const contest none = measure("none", seawall::constant(0s));
  measure("constant", seawall::constant(10ms));
  measure("linear", seawall::linear(10ms, 2s));
  const contest in_step = measure("exponential", seawall::exponential(10ms, 2s));
  measure("proportional_jitter", seawall::proportional_jitter(10ms, 2s, 0.5));
  measure("equal_jitter", seawall::equal_jitter(10ms, 2s));
  const contest spread = measure("full_jitter", seawall::full_jitter(10ms, 2s));
  measure("decorrelated_jitter", seawall::decorrelated_jitter(10ms, 2s));
  measure("normal_jitter", seawall::normal_jitter(10ms, 2s));

  fmt::print("\n");
  out.at_least("share of clients that finish",
               updates / static_cast<double>(work.data.size() * out.seeds * contenders), 1);
  out.at_most("full jitter's writes, against no backoff", spread.writes / none.writes, 0.5);
  out.at_most("full jitter's time, against exponential", spread.milliseconds / in_step.milliseconds, 0.5);
  out.draw_bars("overload-contention.svg", {work, time});
}

}  // namespace overload
