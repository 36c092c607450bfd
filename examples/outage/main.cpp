// All five policies against a real HTTP server that turns flaky, hangs, goes down and recovers.
//
// The pipeline is in callers.cpp, and the script in scenario.hpp.

#include <fmt/core.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <future>
#include <thread>

#include "callers.hpp"
#include "http_client.hpp"
#include "report.hpp"
#include "scenario.hpp"
#include "server.hpp"
#include "timeline.hpp"
#include "traffic.hpp"

using namespace std::chrono_literals;

namespace outage {
namespace {

/// Each service has servers of its own, so that neither's load is felt by the other, or counted for it.
struct service {
  server quotes_server;
  server catalog_server;
  http_client quotes{quotes_server.port()};
  http_client catalog{catalog_server.port()};

  measurements run(clock::time_point start, const caller& get_quote) {
    const served traffic = serve_traffic(start, get_quote, plain_caller(catalog));
    return {.quotes = traffic.quotes,
            .catalog = traffic.catalog,
            .while_flaky = quotes_server.requests_while(health::flaky),
            .while_hung = quotes_server.requests_while(health::hung),
            .while_down = quotes_server.requests_while(health::down) + quotes.refused_connections(),
            .workers_held = quotes.most_at_once()};
  }
};

void play_script(clock::time_point start, server& first, server& second, timeline& log) {
  clock::time_point tick = start;
  for (const phase& step : script) {
    log.begin_phase(step);
    first.become(step.state);
    second.become(step.state);
    for (auto left = step.length; left > 0s; --left) {
      std::this_thread::sleep_until(tick += 1s);
      log.summarize();
    }
  }
}

bool run_demo() {
  service plain;
  service guarded;
  print_introduction();

  const clock::time_point start = clock::now();
  timeline log(start);
  auto plain_run =
      std::async(std::launch::async, [&] { return plain.run(start, plain_caller(plain.quotes)); });
  auto guarded_run =
      std::async(std::launch::async, [&] { return guarded.run(start, seawall_caller(guarded.quotes, log)); });
  play_script(start, plain.quotes_server, guarded.quotes_server, log);

  const measurements without = plain_run.get();
  const measurements with = guarded_run.get();
  print_table(without, with);
  return went_as_told(without, with, log.totals());
}

}  // namespace
}  // namespace outage

int main() {
  try {
    return outage::run_demo() ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    fmt::print(stderr, "The demo could not run: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
