# The sanitizers' builds show more of this adapter than an optimized one would, in less time.
if(CMAKE_CXX_FLAGS MATCHES "-fno-exceptions")
  return()
endif()

seawall_check_needs(has_curl "The test curl_tests" CURL_FOUND)
if(has_curl)
  seawall_add_test(curl_tests requests.cpp resending.cpp stopping.cpp)
  target_link_libraries(curl_tests PRIVATE seawall::curl)
  # The files share the cost of the headers and pipeline types, so their local names must differ.
  set_target_properties(curl_tests PROPERTIES UNITY_BUILD ON)
endif()
