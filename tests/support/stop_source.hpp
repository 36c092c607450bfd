// With optimization, g++ 12 wrongly warns that a new std::stop_source reads itself uninitialized.
// Tests make theirs here, so that the warning stays on everywhere else.
#pragma once

#include <stop_token>

namespace seawall::test {

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

inline std::stop_source new_stop_source() {
  return {};
}

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

}  // namespace seawall::test
