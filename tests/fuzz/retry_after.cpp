// libFuzzer's entry. The last 8 bytes of an input are the time, and the rest is the header's value.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/retry_after_properties.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using clock = std::chrono::system_clock;
  clock::rep ticks = 0;
  if (size < sizeof ticks) return 0;
  size -= sizeof ticks;
  std::memcpy(&ticks, data + size, sizeof ticks);

  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const char* broken = seawall::test::broken_property(text, clock::time_point(clock::duration(ticks)))) {
    std::fprintf(stderr, "%s\n", broken);
    std::abort();
  }
  return 0;
}
