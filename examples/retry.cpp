// Try again after a transient failure, but only when that is safe.

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>

#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>

using namespace std::chrono_literals;

namespace {

std::string works_the_third_time(seawall::context& ctx) {
  if (ctx.attempt() < 3) throw std::runtime_error("connection reset");
  return "done";
}

std::string finds_nothing(seawall::context& ctx) {
  ctx.report(seawall::verdict::permanent());
  return "404";
}

}  // namespace

int main() {
  const auto orders = seawall::pipeline_builder("orders")
                          .retry({.max_attempts = 4, .backoff = seawall::full_jitter(20ms, 1s)})
                          .on_event(seawall::log_to(stdout))
                          .build();

  // An exception is transient unless a classifier says otherwise.
  fmt::print("read: {}\n\n", orders.try_call(works_the_third_time));

  // Another attempt would only get the same answer.
  fmt::print("missing: {}\n\n", orders.try_call(finds_nothing));

  // The connection may have broken after the card was charged, so a second attempt could charge it twice.
  fmt::print("payment: {}\n\n", orders.try_call(works_the_third_time, {.idempotent = false}));

  // A real operation sends `ctx.idempotency_key()`, by which the server knows a repeat.
  const seawall::call_options keyed{.idempotent = false, .idempotency_key = "order-1042"};
  fmt::print("payment with a key: {}\n", orders.try_call(works_the_third_time, keyed));
}
