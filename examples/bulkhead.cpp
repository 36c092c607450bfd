// Limit how many of your threads one slow dependency can hold.

#include <atomic>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>

using namespace std::chrono_literals;

int main() {
  // A queued call holds its thread too, so this dependency can take three threads at most.
  const seawall::bulkhead limit({.max_concurrent = 2, .max_queued = 1, .max_wait = 30s});
  const auto reports = seawall::pipeline_builder("reports").with(limit).build();

  std::promise<void> recovery;
  const auto stuck_query = [recovered = recovery.get_future().share()] { recovered.wait(); };

  constexpr int caller_count = 3;
  std::atomic<int> succeeded = 0;
  std::vector<std::jthread> callers(caller_count);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      if (reports.try_call(stuck_query).ok()) ++succeeded;
    });
  }

  while (limit.snapshot().queued == 0) std::this_thread::sleep_for(1ms);
  const seawall::bulkhead_snapshot load = limit.snapshot();
  fmt::print("The dependency is stuck: {} inside, {} queued.\n", load.in_use, load.queued);

  // Refused at once, which leaves this thread free for other work.
  fmt::print("fourth call: {}\n", reports.try_call(stuck_query));

  recovery.set_value();
  for (std::jthread& caller : callers) caller.join();
  fmt::print("The dependency recovered: {} of {} succeeded.\n", succeeded.load(), caller_count);
}
