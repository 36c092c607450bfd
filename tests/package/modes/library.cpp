#include <seawall/detail/attributes.hpp>

[[gnu::visibility("default")]] int answer() {
  return 0;
}
