#include <chrono>
#include <cstdio>

#include <seawall/seawall.hpp>

int main() {
  // The pool makes this program need the thread library.
  const auto policies = seawall::pipeline_builder("consumer")
                            .retry({.backoff = seawall::constant(std::chrono::seconds(0))})
                            .thread_pool({.threads = 1})
                            .build();
  const auto answer = policies.try_call([](seawall::context& ctx) {
    if (ctx.attempt() == 1) ctx.report(seawall::verdict::transient());
    return 42;
  });
  std::printf("%d.%d.%d (%d): %d after %d attempts\n", SEAWALL_VERSION_MAJOR, SEAWALL_VERSION_MINOR,
              SEAWALL_VERSION_PATCH, SEAWALL_VERSION, answer.value(), answer.attempts());
}
