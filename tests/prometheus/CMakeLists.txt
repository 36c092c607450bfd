# The collector only copies a snapshot, and the sanitizers run the tests of what makes one.
if(SEAWALL_RUNTIME_TESTS_ONLY)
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

add_test(NAME alert_rules COMMAND ${SEAWALL_PROMTOOL} test rules ${CMAKE_CURRENT_SOURCE_DIR}/alerts_test.yml)
