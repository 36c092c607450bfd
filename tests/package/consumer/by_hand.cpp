// A program of one file, which includes src.hpp after it has used seawall.hpp.

#define SEAWALL_SEPARATE_COMPILATION

#include "core.cpp"

// Last, on purpose.
#include <seawall/src.hpp>
