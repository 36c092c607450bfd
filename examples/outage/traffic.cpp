#include "traffic.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>
#include <vector>

namespace outage {
namespace {

struct request {
  clock::time_point arrival;
  const caller* dependency = nullptr;
  result ending = result::failed;
  clock::duration latency{};
};

std::vector<request> schedule(clock::time_point start, const caller& quotes, const caller& catalog) {
  constexpr clock::duration gap = clock::duration(std::chrono::seconds(1)) / requests_per_second;
  std::vector<request> requests;
  for (clock::time_point arrival = start; arrival < start + script_length(); arrival += gap) {
    requests.push_back({.arrival = arrival, .dependency = &catalog});
    requests.push_back({.arrival = arrival + gap / 2, .dependency = &quotes});
  }
  return requests;
}

tally count(const std::vector<request>& requests, const caller& dependency) {
  tally total;
  std::vector<clock::duration> latencies;
  for (const request& done : requests) {
    if (done.dependency != &dependency) continue;
    latencies.push_back(done.latency);
    switch (done.ending) {
      case result::answered: ++total.answered; break;
      case result::degraded: ++total.degraded; break;
      case result::failed: ++total.failed; break;
    }
  }
  std::sort(latencies.begin(), latencies.end());
  total.p99 = latencies.at((latencies.size() * 99 + 99) / 100 - 1);  // nearest rank
  total.slowest = latencies.back();
  return total;
}

}  // namespace

served serve_traffic(clock::time_point start, const caller& quotes, const caller& catalog) {
  std::vector<request> requests = schedule(start, quotes, catalog);

  // The schedule is the queue: a free worker takes the oldest request, and waits if it has yet to arrive.
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < requests.size(); index = next++) {
      request& current = requests[index];
      std::this_thread::sleep_until(current.arrival);
      current.ending = (*current.dependency)();
      current.latency = clock::now() - current.arrival;
    }
  };

  std::vector<std::jthread> workers(worker_threads);
  for (std::jthread& worker : workers) worker = std::jthread(work);
  for (std::jthread& worker : workers) worker.join();
  return {.quotes = count(requests, quotes), .catalog = count(requests, catalog)};
}

}  // namespace outage
