seawall_add_test(unit_tests
  adapters/fmt.cpp core/classify.cpp core/context.cpp core/errors.cpp core/real_clock.cpp core/time.cpp
  pipeline/builder.cpp pipeline/options.cpp testing.cpp
  core/outcome.cpp pipeline/any_pipeline.cpp pipeline/handover.cpp pipeline/pipeline.cpp pipeline/pool_call.cpp
  policies/backoff.cpp policies/bulkhead.cpp policies/circuit_breaker.cpp policies/rate_limiter.cpp
  policies/thread_pool.cpp policies/adaptive_limiter.cpp policies/throttler.cpp)
if(SEAWALL_CORE_TESTS_ONLY)
  set_source_files_properties(adapters/fmt.cpp PROPERTIES HEADER_FILE_ONLY ON)  # not compiled
else()
  target_link_libraries(unit_tests PRIVATE seawall::fmt)
endif()

# The files of a batch share the cost of the headers and pipeline types, so their local names must differ.
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 11)

seawall_add_test(allocation_tests allocations.cpp)
