// Stop calling a dependency that keeps failing, and probe until it is back.

#include <chrono>
#include <memory>
#include <stdexcept>

#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>
#include <seawall/testing.hpp>

using namespace std::chrono_literals;

int main() {
  // Virtual time, so that a minute passes at once. Leave the clock out to use the real one.
  const auto clock = std::make_shared<seawall::manual_clock>();

  // `.circuit_breaker({...})` on the builder is enough, unless you want to share the breaker or look at it.
  const seawall::circuit_breaker breaker(
      {.trip = seawall::consecutive_failures{3},
       .open_for = 30s,
       .on_transition = [](seawall::circuit_transition change) { fmt::print("  breaker: {}\n", change); }},
      clock);
  const auto database = seawall::pipeline_builder("database").clock(clock).with(breaker).build();

  bool up = false;
  int reached = 0;
  const auto query = [&] {
    ++reached;
    if (!up) throw std::runtime_error("connection refused");
  };

  for (int call = 1; call <= 5; ++call) fmt::print("call {}: {}\n", call, database.try_call(query));
  fmt::print("The database was reached {} times, and the breaker is {}.\n", reached, breaker.state());

  fmt::print("\n30 s later, the next call is a probe.\n");
  clock->advance(30s);
  fmt::print("call 6: {}\n", database.try_call(query));

  fmt::print("\nAfter another 30 s, the database is back.\n");
  clock->advance(30s);
  up = true;
  fmt::print("call 7: {}\n", database.try_call(query));
}
