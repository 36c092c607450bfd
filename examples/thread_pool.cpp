// Walk away from a call that cannot be interrupted.

#include <chrono>
#include <future>
#include <string>

#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>

using namespace std::chrono_literals;

int main() {
  const seawall::thread_pool pool({.threads = 1});

  // The pool goes inside the timeout: the caller then waits for a pool thread, and can stop waiting.
  const auto resolver = seawall::pipeline_builder("resolver").timeout(500ms).with(pool).build();

  // The pool runs a copy of this, which may outlive the call. Capture by value, never by reference.
  std::promise<void> reply;
  const auto lookup = [replied = reply.get_future().share(), host = std::string("db.internal")] {
    replied.wait();  // stands for a client that takes no timeout, such as getaddrinfo
    return "the address of " + host;
  };

  fmt::print("first call: {}\n", resolver.try_call(lookup));

  // The caller has left, but the work keeps its slot until it really ends: stuck threads cannot pile up.
  fmt::print("threads in use: {}\n", pool.snapshot().in_use);
  fmt::print("second call: {}\n", resolver.try_call(lookup));

  // Shutting down waits for accepted work, as destroying the pool would.
  reply.set_value();
  pool.shutdown();
  fmt::print("After shutdown, threads in use: {}\n", pool.snapshot().in_use);
  fmt::print("third call: {}\n", resolver.try_call(lookup));
}
