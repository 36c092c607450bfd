if(PKG_CONFIG_FOUND)
  pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
endif()
seawall_check_needs(possible "The example 'service'"
                    CURL_FOUND gRPC_FOUND nlohmann_json_FOUND prometheus-cpp_FOUND httplib_FOUND)
if(NOT possible)
  return()
endif()

# The files share the cost of the headers, so their local names must differ.
add_executable(example_service main.cpp dependency.cpp traffic.cpp)
set_target_properties(example_service PROPERTIES UNITY_BUILD ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_compile_definitions(example_service PRIVATE CONFIG_FILE="${CMAKE_CURRENT_SOURCE_DIR}/seawall.json")
target_link_libraries(example_service PRIVATE seawall_own seawall::curl seawall::fmt seawall::grpc seawall::json
                      seawall::prometheus prometheus-cpp::pull seawall_quotes_rpc PkgConfig::httplib)

include(${PROJECT_SOURCE_DIR}/cmake/promtool.cmake)
seawall_check_needs(possible "The test example_service" SEAWALL_PROMTOOL)
if(possible)
  add_test(NAME example_service COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE:example_service>
                                        ${seawall_check_scrape} ${SEAWALL_PROMTOOL})
  set_tests_properties(example_service PROPERTIES LABELS examples TIMEOUT 120)
endif()
