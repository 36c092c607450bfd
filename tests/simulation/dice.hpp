// Seeded draws that are the same on every platform, if they are made in statements or braced lists, whose
// order is fixed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <random>

#include "simulation/scenario.hpp"

namespace simulation {

class dice {
 public:
  explicit dice(std::uint64_t seed) : bits_(seed) {}

  std::size_t below(std::size_t count) { return static_cast<std::size_t>(bits_() % count); }
  int between(int low, int high) {
    const int count = high - low + 1;
    return low + static_cast<int>(below(static_cast<std::size_t>(count)));
  }
  bool chance(int percent) { return between(1, 100) <= percent; }
  bool throws(int percent) { return chance(percent) && can_throw; }
  duration ticks(int low, int high) { return between(low, high) * tick; }

  /// At most one of the choices may itself be drawn.
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  template <class Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(between(0, static_cast<int>(last)));
  }

  template <class T>
  std::optional<T> maybe(int percent, T value) {
    return chance(percent) ? std::optional<T>(value) : std::nullopt;
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace simulation
