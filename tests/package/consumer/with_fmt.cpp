#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>

int main() {
  fmt::print("{}\n", seawall::pipeline_builder("consumer").build().try_call([] {}));
}
