// Registers workloads with Google Benchmark, and keeps what the closing table needs to know about them.
#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace bench {

/// The wrapped call. It is compiled apart, so the optimizer must assume that it reads and writes anything.
int work(int input);

/// The same, but negative for one input in a hundred.
int failing_work(int input);

inline constexpr const char* mutex_unit = "M: mutex lock and unlock";
inline constexpr const char* clock_unit = "C: steady_clock::now()";

/// At one thread, `limit` times the `unit` workload, on top of the `above` workload if there is one.
struct target {
  double limit = 0;
  const char* unit = mutex_unit;
  const char* above = nullptr;
};

/// At two threads, `limit` times this workload at one, or times the `peer` workload at two.
struct scaling_target {
  double limit = 0;
  const char* peer = nullptr;
};

struct workload {
  std::string name;
  std::optional<bench::target> target{};
  std::optional<scaling_target> scaling{};
  std::vector<int> threads{1, 2};
};

std::vector<workload>& workloads();

/// Every thread calls `call(i)`, for i = 0, 1, ..., on the same object.
template <class Call>
void add(const workload& spec, Call call) {
  workloads().push_back(spec);
  auto* registered = benchmark::RegisterBenchmark(spec.name.c_str(), [call](benchmark::State& state) {
    int input = 0;
    const auto start = std::chrono::steady_clock::now();
    for (auto iteration : state) {
      static_cast<void>(iteration);
      benchmark::DoNotOptimize(call(input));
      input = (input + 1) & 0x3fffffff;
    }
    const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
    state.counters["ns"] = {elapsed.count() / static_cast<double>(state.iterations()),
                            benchmark::Counter::kAvgThreads};
  });
  for (const int threads : spec.threads) registered->Threads(threads);
  registered->UseRealTime();
}

void add_baselines();
void add_policies();
void add_stacks();

/// Prints what the library's objects take from the heap.
void print_memory();

}  // namespace bench
