seawall_add_test(behaviour_tests
  breaker_control.cpp breaker_probing.cpp breaker_tripping.cpp cancellation.cpp retry_limits.cpp retry_safety.cpp
  retry_budget.cpp rate_limiter.cpp
  bulkhead.cpp classification.cpp events.cpp fallback.cpp nothing_hidden.cpp timeout.cpp user_code.cpp
  adaptive_limit.cpp throttle.cpp throttle.cpp)

# The files of a batch share the cost of the headers and pipeline types, so their local names must differ.
set_target_properties(behaviour_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9)
