file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
seawall_add_test(behaviour_tests ${sources})

# The files of a batch share the cost of the headers and pipeline types, so their local names must differ.
set_target_properties(behaviour_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 13)
