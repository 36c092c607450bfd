// Random bits from the operating system, for names that must never repeat. Nothing is kept in the process,
// so neither a seed nor a fork can make two draws alike.
#pragma once

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <system_error>

#include "seawall/detail/exceptions.hpp"
#include "seawall/detail/platform.hpp"

// <cstdlib> declares it only if the program asked for that before its first #include.
#if defined(_WIN32) && !defined(_CRT_RAND_S)
extern "C" int __cdecl rand_s(unsigned int* value);
#endif

namespace seawall::detail {

/// Throws `std::system_error` if the system refuses.
inline std::array<std::uint32_t, 4> system_entropy() {
  std::array<std::uint32_t, 4> words{};
  int error = 0;
#if defined(_WIN32)
  for (std::uint32_t& word : words) error = error != 0 ? error : ::rand_s(&word);
#elif defined(__APPLE__)
  ::arc4random_buf(words.data(), sizeof(words));
#else
  if (::getentropy(words.data(), sizeof(words)) != 0) error = errno;
#endif
  if (error != 0) {
    raise(std::system_error(error, std::generic_category(), "seawall: the system gave no random bytes"));
  }
  return words;
}

}  // namespace seawall::detail
