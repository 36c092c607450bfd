// A file that only makes a call, on a pipeline that was built or configured elsewhere.
#include <seawall/any_pipeline.hpp>

int work(int input);

int call(const seawall::any_pipeline<int>& policies, int input) {
  return policies.call([&] { return work(input); });
}
