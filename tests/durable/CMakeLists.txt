# A store reports its faults by throwing. ThreadSanitizer cannot see into the databases' libraries.
if(CMAKE_CXX_FLAGS MATCHES "-fno-exceptions|-fsanitize=thread")
  return()
endif()

seawall_check_needs(possible "The test durable_tests" SQLite3_FOUND PostgreSQL_FOUND)
if(NOT possible)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
seawall_add_test(durable_tests ${sources})
target_link_libraries(durable_tests PRIVATE seawall::sqlite seawall::postgres)
target_compile_definitions(durable_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
# The files share the cost of the headers, so their local names must differ.
set_target_properties(durable_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
