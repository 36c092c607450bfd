// Answer with something less when the real thing fails.

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>

namespace {

void show(std::string_view label, const seawall::outcome<std::string>& result) {
  if (result.ok()) {
    fmt::print("{}: {}{}\n", label, result.value(), result.from_fallback() ? " (from a fallback)" : "");
  } else {
    fmt::print("{}: {}\n", label, result);
  }
}

}  // namespace

int main() {
  std::optional<std::string> cache;

  // The first listed is outermost, so it is the last resort: it answers when the one inside throws.
  const auto weather = seawall::pipeline_builder("weather")
                           .fallback(std::string("no forecast"))
                           .fallback([&](const seawall::outcome<std::string>& failed) {
                             fmt::print("  trying the cache after: {}\n", failed);
                             return cache.value();
                           })
                           .build();

  const auto healthy = [&] { return cache.emplace("21 C"); };
  const auto broken = []() -> std::string { throw std::runtime_error("503"); };

  show("live", weather.try_call(healthy));
  show("cached", weather.try_call(broken));
  cache.reset();
  show("default", weather.try_call(broken));

  // No fallback answers the caller's own mistake: that would hide the bug.
  const auto misspelled = [](seawall::context& ctx) -> std::string {
    ctx.report(seawall::verdict::ignored());
    throw std::invalid_argument("no such city");
  };
  show("mistake", weather.try_call(misspelled));
}
