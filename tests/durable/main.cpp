#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "child.hpp"

int main(int count, char** words) {
  const std::vector<std::string> arguments(words, words + count);
  if (arguments.size() >= 3 && arguments[1] == "--role") {
    durable::role::all().at(arguments[2])({arguments.begin() + 3, arguments.end()});
    return 0;
  }
  testing::InitGoogleMock(&count, words);
  return RUN_ALL_TESTS();
}
