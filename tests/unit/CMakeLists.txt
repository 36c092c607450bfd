file(GLOB sources CONFIGURE_DEPENDS */*.cpp testing.cpp)
seawall_add_test(unit_tests ${sources})
if(SEAWALL_CORE_TESTS_ONLY)
  set_source_files_properties(adapters/fmt.cpp PROPERTIES HEADER_FILE_ONLY ON)  # not compiled
else()
  target_link_libraries(unit_tests PRIVATE seawall::fmt)
endif()

# The files of a batch share the cost of the headers and pipeline types, so their local names must differ.
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)

seawall_add_test(allocation_tests allocations.cpp)
