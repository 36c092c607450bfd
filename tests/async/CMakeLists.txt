# Before version 15, clang cannot assemble an inline coroutine under this one of UBSan's checks.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 15)
  add_compile_options(-fno-sanitize=function)
endif()

seawall_add_test(async_tests
  awaitables.cpp callback_calls.cpp completions.cpp destruction.cpp mixed_callers.cpp nested_calls.cpp
  pool_waits.cpp schedulers.cpp stack_depth.cpp stress.cpp hedging.cpp hedged_notes.cpp
  hedged_pools.cpp shared_loads.cpp
  late_loop.cpp)

# The files share the cost of the headers and pipeline types, so their local names must differ.
set_target_properties(async_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# A sanitizer makes each round many times slower, and a stack that grew would show long before either count.
target_compile_definitions(async_tests PRIVATE
  STACK_DEPTH_ROUNDS=$<IF:$<BOOL:${SEAWALL_RUNTIME_TESTS_ONLY}>,20000,1000000>)

seawall_add_test(async_allocation_tests allocations.cpp)

if(SEAWALL_RUNTIME_TESTS_ONLY OR MSVC)
  return()
endif()

# Shows that each error comes from its mistake, and not from the rest of the file.
add_library(async_misuse_corrected OBJECT mistakes.cpp)
target_link_libraries(async_misuse_corrected PRIVATE seawall_strict)

seawall_expect_error("this operation would block the event loop" BLOCKING_WITHOUT_POOL)
seawall_expect_error("a thread pool runs blocking operations" ASYNC_WITH_POOL)
seawall_expect_error("what the operation gives is not the R" AWAITED_VALUE_DANGLES)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  seawall_expect_error("before version 13, .*Name the lambda or the call_options first"
                       TEMPORARY_LAMBDA TEMPORARY_OPTIONS)
endif()
