// Lets GoogleTest print Seawall's values by name when an expectation fails, and tests write durations.
#pragma once

#include <chrono>

#include "seawall/seawall.hpp"
#include "seawall/testing.hpp"

namespace seawall::test {
using namespace std::chrono_literals;
}
