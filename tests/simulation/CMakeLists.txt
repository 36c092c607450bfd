seawall_add_test(simulation_test simulation_test.cpp generate.cpp model/model.cpp real/real.cpp)

# There is one thread, so ThreadSanitizer's instrumentation would only slow it down.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_compile_options(simulation_test PRIVATE -fno-sanitize=thread)
endif()
