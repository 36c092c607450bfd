# The exposer reports errors by throwing, and its server's threads are not built for ThreadSanitizer.
if(CMAKE_CXX_FLAGS MATCHES "-fno-exceptions|-fsanitize=thread")
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/promtool.cmake)
seawall_check_needs(possible "The test prometheus_tests" prometheus-cpp_FOUND CURL_FOUND SEAWALL_PROMTOOL)
if(NOT possible)
  return()
endif()

seawall_add_test(prometheus_tests scrape.cpp)
target_link_libraries(prometheus_tests PRIVATE seawall::prometheus prometheus-cpp::pull CURL::libcurl)
target_compile_definitions(prometheus_tests PRIVATE PROMTOOL="${SEAWALL_PROMTOOL}"
                           CHECK_SCRAPE="${seawall_check_scrape}" DOCS="${PROJECT_SOURCE_DIR}/docs")

if(NOT SEAWALL_RUNTIME_TESTS_ONLY)
  add_test(NAME alert_rules COMMAND ${SEAWALL_PROMTOOL} test rules ${CMAKE_CURRENT_SOURCE_DIR}/alerts_test.yml)
endif()
