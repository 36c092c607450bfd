// Memory, as the allocator counts it: its own overhead and padding are included.
#include <cstdio>
#include <seawall/seawall.hpp>
#include <vector>

#include "harness.hpp"
#include "stacks.hpp"

#ifdef __GLIBC__
#include <malloc.h>

using namespace std::chrono_literals;

namespace {

std::size_t heap_in_use() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

void print_call_size() {
  constexpr int count = 100'000;
  const bench::five_policies policies = bench::make_five_policies(count);
  const std::size_t before = heap_in_use();
  const auto pending = bench::start_calls(policies, count);
  const std::size_t ours =
      heap_in_use() - before - pending.capacity() * sizeof(pending[0]);  // not the client's list
  std::printf("%-44s %8zu bytes\n", "async call in flight (target 1024)", ours / count);
  for (const auto& done : pending) done(0);
}

template <class Make>
void print_size(const char* name, Make make) {
  constexpr std::size_t count = 1000;
  const std::size_t before = heap_in_use();
  std::vector<decltype(make())> objects;
  objects.reserve(count);
  for (std::size_t made = 0; made < count; ++made) objects.push_back(make());
  std::printf("%-44s %8zu bytes\n", name, (heap_in_use() - before) / count);
}

}  // namespace

void bench::print_memory() {
  print_size("default breaker (target 1024)", [] { return seawall::circuit_breaker(); });
  print_size("breaker, 10 s window",
             [] { return seawall::circuit_breaker({.trip = seawall::failure_rate{.window = 10s}}); });
  print_size("five-policy pipeline", [] { return make_five_policies(); });
  print_call_size();
}
#else
void bench::print_memory() {
  std::puts("Memory is measured only with glibc.");
}
#endif
