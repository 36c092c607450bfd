#include "report.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <string>
#include <string_view>

namespace outage {
namespace {

template <class Cell>
void row(std::string_view label, const Cell& plain, const Cell& guarded) {
  fmt::print("{:<42}{:>16}{:>15}\n", label, plain, guarded);
}

void print_tallies(std::string_view heading, const tally& plain, const tally& guarded) {
  const auto ms = [](fractional_ms latency) { return fmt::format("{:.1f} ms", latency.count()); };
  fmt::print("{}\n", heading);
  row("  answered", plain.answered, guarded.answered);
  row("  degraded (a stale answer)", plain.degraded, guarded.degraded);
  row("  failed", plain.failed, guarded.failed);
  row("  p99 latency, from arrival", ms(plain.p99), ms(guarded.p99));
  row("  slowest", ms(plain.slowest), ms(guarded.slowest));
}

}  // namespace

void print_introduction() {
  fmt::print(
      "Two copies of a service run side by side for {length} s, each with its own HTTP servers on loopback.\n"
      "Each has {workers} worker threads, shared by {rate} requests a second that need \"quotes\", which "
      "falls ill,\n"
      "and {rate} that need \"catalog\", which stays healthy. Requests arrive on the same fixed schedule.\n"
      "\n"
      "  without Seawall  one attempt, with a {limit} ms timeout\n"
      "  with Seawall     fallback > timeout {limit} ms > retry > breaker > bulkhead of {size} > timeout "
      "{each} ms\n"
      "\n"
      "Both call the catalog the plain way. Below are Seawall's decisions: every breaker transition, the\n"
      "first of each other kind in a phase, and each second's totals.\n",
      fmt::arg("length", script_length().count()), fmt::arg("workers", worker_threads),
      fmt::arg("rate", requests_per_second), fmt::arg("limit", call_limit.count()),
      fmt::arg("size", bulkhead_size), fmt::arg("each", attempt_limit.count()));
}

void print_table(const measurements& plain, const measurements& guarded) {
  const auto held = [](const measurements& of) {
    return fmt::format("{} of {}", of.workers_held, worker_threads);
  };
  fmt::print("\n");
  row<std::string_view>("", "without Seawall", "with Seawall");
  print_tallies("quotes (the sick dependency)", plain.quotes, guarded.quotes);
  row("  requests that reached the sick server", plain.while_sick(), guarded.while_sick());
  row("    while flaky (retries add to these)", plain.while_flaky, guarded.while_flaky);
  row("    while hung", plain.while_hung, guarded.while_hung);
  row("    while down (connections refused)", plain.while_down, guarded.while_down);
  row("  most workers waiting on it at once", held(plain), held(guarded));
  print_tallies("catalog (healthy, on the same workers)", plain.catalog, guarded.catalog);
  std::fflush(stdout);
}

// Each condition has a wide margin, or is a comparison of the two services, so a busy machine passes too.
bool went_as_told(const measurements& plain, const measurements& guarded, const decisions& made) {
  bool all = true;
  const auto expect = [&](bool happened, std::string_view what) {
    if (!happened) fmt::print(stderr, "Expected, but not seen: {}.\n", what);
    all = all && happened;
  };
  expect(made.retries > 0, "a retry");
  expect(made.timeouts > 0, "a timeout");
  expect(made.bulkhead_refusals > 0, "a refusal by the bulkhead");
  expect(made.openings > 0 && made.breaker_refusals > 0, "the breaker opens, and refuses calls");
  expect(made.probes > 0, "the breaker probes");
  expect(made.closings > 0 && made.closings == made.openings, "the breaker ends closed");
  expect(guarded.quotes.answered > 0 && guarded.quotes.degraded > 0, "both real answers and fallbacks");
  expect(plain.quotes.failed > 0 && guarded.quotes.failed == 0, "quotes fail only without Seawall");
  expect(guarded.while_sick() < plain.while_sick(), "Seawall spares the sick server");
  expect(guarded.workers_held <= bulkhead_size && plain.workers_held > bulkhead_size,
         "the bulkhead keeps workers free");
  expect(guarded.catalog.failed * 100 < guarded.catalog.answered, "the catalog keeps answering with Seawall");
  expect(guarded.catalog.p99 * 2 < plain.catalog.p99, "the catalog is much faster with Seawall");
  return all;
}

}  // namespace outage
