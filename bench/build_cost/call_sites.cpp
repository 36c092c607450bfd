// A file with CALL_SITES five-policy calls, for measuring compile time and code size.
#include <seawall/seawall.hpp>

using namespace std::chrono_literals;

int work(int input);

#ifndef CALL_SITES
#define CALL_SITES 1
#endif

using five_policies = seawall::pipeline<seawall::fallback<int>, seawall::retry, seawall::circuit_breaker,
                                        seawall::bulkhead, seawall::timeout>;

const five_policies& policies();

#ifndef BUILT_ELSEWHERE
const five_policies& policies() {
  static const auto built = seawall::pipeline_builder("bench")
                                .fallback(-1)
                                .retry()
                                .circuit_breaker()
                                .bulkhead()
                                .timeout(2s)
                                .build();
  return built;
}
#endif

namespace {

template <int Site>
int call_site(const five_policies& stack, int input) {
  return stack.call([&] { return work(input + Site); });
}

template <int... Sites>
int dispatch(int site, int input, std::integer_sequence<int, Sites...> /*all*/) {
  constexpr std::array<decltype(&call_site<0>), sizeof...(Sites)> sites{&call_site<Sites>...};
  return sites[static_cast<std::size_t>(site)](policies(), input);
}

}  // namespace

int call(int site, int input) {
  return dispatch(site, input, std::make_integer_sequence<int, CALL_SITES>());
}
