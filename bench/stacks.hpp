// The five-policy stack that several workloads share.
#pragma once

#include <seawall/seawall.hpp>
#include <vector>

namespace bench {

using five_policies = seawall::pipeline<seawall::fallback<int>, seawall::retry, seawall::circuit_breaker,
                                        seawall::bulkhead, seawall::timeout>;

five_policies make_five_policies(int max_concurrent = 32);

/// Leaves `count` calls in their first attempts, each with a timer set and a way to be cancelled.
std::vector<seawall::completion<int>> start_calls(const five_policies& policies, int count);

}  // namespace bench
