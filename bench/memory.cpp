// Memory, as the allocator counts it: its own overhead and padding are included.
#include <cstdio>
#include <seawall/seawall.hpp>
#include <vector>

#include "harness.hpp"

#ifdef __GLIBC__
#include <malloc.h>

using namespace std::chrono_literals;

namespace {

template <class Make>
void print_size(const char* name, Make make) {
  constexpr std::size_t count = 1000;
  const std::size_t before = mallinfo2().uordblks;
  std::vector<decltype(make())> objects;
  objects.reserve(count);
  for (std::size_t made = 0; made < count; ++made) objects.push_back(make());
  std::printf("%-44s %8zu bytes\n", name, (mallinfo2().uordblks - before) / count);
}

}  // namespace

void bench::print_memory() {
  print_size("default breaker (target 1024)", [] { return seawall::circuit_breaker(); });
  print_size("breaker, 10 s window", [] {
    return seawall::circuit_breaker({.trip = seawall::failure_rate{.window = 10s}});
  });
  print_size("five-policy pipeline", [] {
    return seawall::pipeline_builder("bench").fallback(-1).retry().circuit_breaker().bulkhead().timeout(2s).build();
  });
}
#else
void bench::print_memory() {
  std::puts("Memory is measured only with glibc.");
}
#endif
