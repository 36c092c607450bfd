#include <seawall/detail/attributes.hpp>

int answer();

int main() {
  return answer();
}
