# The program starts itself as its worker, looks at processes through /proc, and needs glibc 2.34.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING OR SEAWALL_CORE_TESTS_ONLY)
  return()
endif()

seawall_add_test(process_tests calls.cpp hosts.cpp main.cpp starting.cpp)
if(SEAWALL_RUNTIME_TESTS_ONLY)
  target_compile_options(process_tests PRIVATE -O0)  # its time goes to system calls
else()
  target_sources(process_tests PRIVATE pipelines.cpp)
endif()
# The files share the cost of the headers and pipeline types, so their local names must differ.
set_target_properties(process_tests PROPERTIES UNITY_BUILD ON)
# ThreadSanitizer would hold each worker for a second as it exits.
set_tests_properties(process_tests PROPERTIES TIMEOUT 300 ENVIRONMENT TSAN_OPTIONS=atexit_sleep_ms=0)
