#include "harness.hpp"

int bench::work(int input) {
  return input + 1;
}

int bench::failing_work(int input) {
  return input % 100 == 99 ? -1 : input;
}
