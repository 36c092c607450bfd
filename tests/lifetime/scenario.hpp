// A scenario is the body of a `main`. It passes if the process then exits with 0.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>

#include <seawall/seawall.hpp>

#include "../support/threads.hpp"

#define REQUIRE(condition) \
  ::seawall::test::require(static_cast<bool>(condition), #condition, __FILE__, __LINE__)

#define SCENARIO(name)                                                     \
  void name();                                                             \
  const bool name##_is_listed = scenarios().emplace(#name, (name)).second; \
  void name()

namespace seawall::test {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

/// One type for all operations, so that each pipeline is compiled once.
using job = std::function<int(context&)>;
using on_done = std::function<void(const outcome<int>&)>;
using pooled = pipeline<thread_pool>;

inline int seven(context& /*ctx*/) {
  return 7;
}

inline std::map<std::string, void (*)()>& scenarios() {
  static std::map<std::string, void (*)()> all;
  return all;
}

inline void require(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: not true: %s\n", file, line, text);
  std::_Exit(1);
}

inline pooled with_pool(const thread_pool& pool = thread_pool()) {
  return pipeline_builder("pooled").with(pool).build();
}

[[noreturn]] inline void exit_now() {
  std::exit(0);  // NOLINT(concurrency-mt-unsafe): as a user's program would
}

[[noreturn]] inline void wait_for_ever() {
  for (;;) std::this_thread::sleep_for(1h);
}

}  // namespace seawall::test
