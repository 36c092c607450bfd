# Holds this release to release 1.0.0: see README.md. Each program is one translation unit, to share the cost of
# the headers.

# Sanitizers and other platforms add nothing to a list of names, and the stores' own suites run under them.
if(SEAWALL_RUNTIME_TESTS_ONLY)
  return()
endif()

add_test(NAME release_1_0_unchanged COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_unchanged)
include(package/targets.cmake)

file(GLOB server_folders /usr/lib/postgresql/*/bin ${PROJECT_SOURCE_DIR}/build/tools/postgres/lib/postgresql/*/bin)
find_program(SEAWALL_INITDB initdb PATHS ${server_folders})
seawall_check_needs(possible "The suite release_1_0" CURL_FOUND gRPC_FOUND nlohmann_json_FOUND prometheus-cpp_FOUND
                    SQLite3_FOUND PostgreSQL_FOUND Boost_FOUND fmt_DIR SEAWALL_ASIO_INCLUDE_DIR
                    SEAWALL_KAFKA_INCLUDE_DIR SEAWALL_INITDB)
if(NOT possible)
  return()
endif()

set(header_only ON)  # as that release was

# The first files include only <seawall/seawall.hpp>, and so show that it declares their names.
set(first names/core.cpp names/options.cpp names/policies.cpp names/pipelines.cpp)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} names/*.cpp)
list(REMOVE_ITEM sources ${first})
seawall_add_test(release_1_0_names ${first} ${sources})
target_link_libraries(release_1_0_names PRIVATE seawall::asio seawall::curl seawall::fmt seawall::grpc seawall::json
                      seawall::kafka seawall::postgres seawall::prometheus seawall::sqlite)

file(GLOB sources CONFIGURE_DEPENDS stored/*.cpp)
file(REAL_PATH ${SEAWALL_INITDB} initdb)
seawall_add_test(release_1_0_stored ${sources})
target_link_libraries(release_1_0_stored PRIVATE seawall::kafka seawall::postgres seawall::sqlite)
target_compile_definitions(release_1_0_stored PRIVATE INITDB="${initdb}")

foreach(program release_1_0_names release_1_0_stored)
  target_compile_definitions(${program} PRIVATE SUITE="${CMAKE_CURRENT_SOURCE_DIR}")
  set_target_properties(${program} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endforeach()

add_test(NAME release_1_0_package
         COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch
                 -DSOURCE=${PROJECT_SOURCE_DIR} -DCXX=${CMAKE_CXX_COMPILER} -DGENERATOR=${CMAKE_GENERATOR}
                 "-DINCLUDES=$<TARGET_PROPERTY:release_1_0_names,INCLUDE_DIRECTORIES>"
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/package/check.cmake)
