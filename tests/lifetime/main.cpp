// Plays the scenario that its argument names.
#include "scenario.hpp"

int main(int count, char** arguments) {
  const auto& all = seawall::test::scenarios();
  REQUIRE(count == 2 && all.contains(arguments[1]));
  all.at(arguments[1])();
}
