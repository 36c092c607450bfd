// Experiment 7: a server fails for a minute, and is then as good as before. How long does the limit shed?

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model.hpp"
#include "report.hpp"

namespace overload {
namespace {

constexpr server_shape unhurried{.workers = 1000, .service = 500ms, .spread = 0.3, .queue = 0};
constexpr duration failures_start = 20s;
constexpr duration failures_end = 80s;
constexpr duration recovery_ends = 120s;

struct failure_kind {
  const char* name;
  double share;  ///< of the requests, that fail
  bool hangs = false;
  bool has_breaker = false;
};

constexpr std::array<failure_kind, 4> failure_kinds{{
    {"Connections are refused", 1},
    {"Half of the requests fail at once", 0.5},
    {"Requests time out", 1, true},
    {"Half fail at once, and a breaker is outside", 0.5, false, true},
}};

struct recovery_record {
  std::vector<double> offered = std::vector<double>(recovery_ends / 1s);
  std::vector<double> succeeded = offered;  ///< by the second in which the call was made
  std::vector<double> limit = offered;
  duration last_shed = failures_end;
};

recovery_record recover(const failure_kind& kind, unsigned seed) {
  world place(seed);
  server backend(place, unhurried);
  const seawall::adaptive_limiter limiter({.initial_limit = 100}, place.clock);
  const client limited = place.builder().with(limiter).timeout(1500ms).build();
  const client policies =
      kind.has_breaker ? client(place.builder().circuit_breaker().with(limiter).timeout(1500ms).build())
                       : limited;

  const operation attempt = [&](seawall::context&, const respond& done) {
    const bool is_down = place.now() >= failures_start && place.now() < failures_end;
    if (!is_down || place.uniform() > kind.share) return backend.request(done);
    if (!kind.hangs) return done(reply::not_sent());
    done.on_cancel([done] { done(reply::transient()); });
  };
  recovery_record seen;
  for (double& limit : seen.limit) {
    place.offer(100, place.now() + 1s, [&] {
      count_at(seen.offered, place.now());
      start(policies, attempt, [&, began = place.now()](const seawall::outcome<reply>& ended) {
        if (ended.ok()) count_at(seen.succeeded, began);
        if (was_shed(ended)) seen.last_shed = std::max(seen.last_shed, began);
      });
    });
    limit = limiter.snapshot().limit;
  }
  place.drain();
  return seen;
}

}  // namespace

void recovery(report& out) {
  fmt::print("\n7. After a minute of failures (worst of {} seeds)\n\n", out.seeds);
  fmt::print("| Outage | Lowest limit | Sheds afterwards for |\n|---|--:|--:|\n");
  duration longest{};
  recovery_record shown;
  for (const failure_kind& kind : failure_kinds) {
    duration sheds_for{};
    double lowest = 1e9;
    for (unsigned seed = 1; seed <= out.seeds; ++seed) {
      const recovery_record seen = recover(kind, seed);
      sheds_for = std::max(sheds_for, seen.last_shed - failures_end);
      lowest = std::min(lowest, *std::min_element(seen.limit.begin(), seen.limit.end()));
      if (seed == 1 && &kind == &failure_kinds.front()) shown = seen;
    }
    fmt::print("| {} | {:.0f} | {:.1f} s |\n", kind.name, lowest, in_seconds(sheds_for));
    longest = std::max(longest, sheds_for);
  }

  fmt::print("\n");
  out.at_most("seconds of shedding after the outage", in_seconds(longest), 30);
  out.draw_lines("overload-recovery.svg", {{"Calls a second, where connections are refused from 20 s to 80 s",
                                            {{"offered", shown.offered}, {"succeeded", shown.succeeded}}},
                                           {"Concurrency", {{"adaptive limit", shown.limit}}}});
}

}  // namespace overload
