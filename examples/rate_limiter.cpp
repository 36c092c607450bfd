// Keep to a dependency's quota, and learn when the next call will be let through.

#include <chrono>
#include <thread>

#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>

using namespace std::chrono_literals;

int main() {
  // Three calls at once, and then one a second. With a `.max_wait`, an early call would wait for its turn.
  const auto geocoder =
      seawall::pipeline_builder("geocoder").rate_limit({.permits = 60, .per = 1min, .burst = 3}).build();
  const auto look_up = [] { return 51.5; };

  for (int call = 1;; ++call) {
    const auto result = geocoder.try_call(look_up);
    fmt::print("call {}: {}\n", call, result);
    if (const auto why = result.rejection()) {
      std::this_thread::sleep_for(why->retry_after);
      break;
    }
  }
  fmt::print("after waiting that long: {}\n", geocoder.try_call(look_up));
}
