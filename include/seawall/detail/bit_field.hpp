// A named part of a word that holds several values.
#pragma once

#include <cstdint>

namespace seawall::detail {

/// `Width` bits of a word, starting at bit `Shift`.
template <unsigned Shift, unsigned Width>
struct bit_field {
  static constexpr std::uint64_t largest = (std::uint64_t{1} << Width) - 1;

  static constexpr std::uint64_t of(std::uint64_t word) noexcept { return (word >> Shift) & largest; }
  static constexpr std::uint64_t holding(std::uint64_t value) noexcept { return (value & largest) << Shift; }
};

}  // namespace seawall::detail
