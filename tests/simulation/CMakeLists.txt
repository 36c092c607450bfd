seawall_add_test(simulation_test simulation_test.cpp generate.cpp model/model.cpp real/real.cpp crowd/crowd.cpp
                 harm/harm.cpp)

# The files share the cost of the headers.
set_target_properties(simulation_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# A sanitizer looks for other faults than the model does, and needs fewer scenarios to meet them.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set_tests_properties(simulation_test PROPERTIES ENVIRONMENT SEAWALL_SCENARIOS=2000)
endif()
