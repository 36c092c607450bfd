// Needs Seawall's include path, C++20 and threads, as core.cpp does, but compiles in a fraction of its time.

#include <cstdio>
#include <seawall/version.hpp>
#include <thread>

int main() {
  const std::jthread printer(
      [] { std::printf("%d.%d.%d\n", SEAWALL_VERSION_MAJOR, SEAWALL_VERSION_MINOR, SEAWALL_VERSION_PATCH); });
}
