// Experiment 2: a server at 80% load stalls for 10 s. Do the retries let it come back?

#include <fmt/core.h>

#include <optional>

#include "model.hpp"
#include "report.hpp"

namespace overload {
namespace {

constexpr server_shape healthy{.workers = 25, .service = 50ms, .spread = 0.5, .queue = 1000};
constexpr duration stall_starts = 5s;
constexpr duration stall_ends = 15s;
constexpr duration outage_ends = 45s;

struct outage_record {
  std::vector<double> offered = std::vector<double>(outage_ends / 1s);
  std::vector<double> requests = offered;
  std::vector<double> succeeded = offered;  ///< by the second in which the call was made

  /// The most requests for each call in any period of this length.
  [[nodiscard]] double worst_load(duration period) const { return worst_ratio(requests, offered, period); }

  [[nodiscard]] double final_success() const {
    return mean_of(succeeded, outage_ends - 10s, outage_ends - 5s) /
           mean_of(offered, outage_ends - 10s, outage_ends - 5s);
  }
};

outage_record ride_out(const std::optional<seawall::retry_budget_options>& budget) {
  world place(1);
  server backend(place, healthy);
  server_shape stalled = healthy;
  stalled.workers = 0;
  place.clock->call_after(stall_starts, [&] { backend.reshape(stalled); });
  place.clock->call_after(stall_ends, [&] { backend.reshape(healthy); });

  seawall::retry_options retries;
  if (budget) retries.budget = seawall::retry_budget(*budget, place.clock);
  const client policies = place.builder().retry(retries).timeout(1s).build();

  outage_record seen;
  const operation attempt = [&](seawall::context&, const respond& done) {
    count_at(seen.requests, place.now());
    backend.request(done);
  };
  place.offer(0.8 * healthy.capacity(), outage_ends, [&] {
    count_at(seen.offered, place.now());
    start(policies, attempt, [&, began = place.now()](const seawall::outcome<reply>& ended) {
      if (ended.ok()) count_at(seen.succeeded, began);
    });
  });
  place.drain();
  return seen;
}

}  // namespace

void outage(report& out) {
  fmt::print("\n2. A 10 s outage at 80% load\n\n");
  fmt::print(
      "| Client | Load, worst 5 s | Load, worst second | Successes 20 to 25 s after |\n|---|--:|--:|--:|\n");
  const auto measure = [](const char* name, const std::optional<seawall::retry_budget_options>& budget) {
    outage_record seen = ride_out(budget);
    fmt::print("| {} | {:.2f} | {:.2f} | {:.0f}% |\n", name, seen.worst_load(5s), seen.worst_load(1s),
               100 * seen.final_success());
    return seen;
  };
  const outage_record plain = measure("Plain retries", std::nullopt);
  const outage_record budgeted = measure("With a budget", seawall::retry_budget_options{.recent_calls = 200});
  measure("With the default budget", seawall::retry_budget_options{});

  fmt::print("\n");
  out.at_most("successes after plain retries", plain.final_success(), 0.05);
  out.at_most("load with the budget, worst second", budgeted.worst_load(1s), 1.2);
  out.at_least("successes with the budget", budgeted.final_success(), 0.99);
  const auto compare = [&](const char* title, std::vector<double> outage_record::* counts) {
    return panel{title,
                 {{"calls offered", budgeted.offered},
                  {"plain retries", plain.*counts},
                  {"with a budget", budgeted.*counts}}};
  };
  out.draw_lines(
      "overload-outage.svg",
      {compare("Requests a second at the server, which stalls from 5 s to 15 s", &outage_record::requests),
       compare("Calls a second that succeed", &outage_record::succeeded)});
}

}  // namespace overload
