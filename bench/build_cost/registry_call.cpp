// A file that makes a call on a registry's own handle.
#include <seawall/registry.hpp>

int work(int input);

int call(const seawall::configured_pipeline<>& policies, int input) {
  return policies.call([&] { return work(input); });
}
