cmake_minimum_required(VERSION 3.25)

file(STRINGS include/seawall/version.hpp seawall_version REGEX "^#define SEAWALL_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM seawall_version REPLACE "^.* " "")
list(JOIN seawall_version "." seawall_version)

project(seawall VERSION ${seawall_version} DESCRIPTION "Resilience policies for C++20" LANGUAGES CXX)

option(SEAWALL_BUILD_TESTS "Build Seawall's tests" OFF)
option(SEAWALL_BUILD_EXAMPLES "Build Seawall's examples" OFF)
option(SEAWALL_BUILD_BENCH "Build Seawall's benchmarks" OFF)
option(SEAWALL_BUILD_COMPILED "Build and install seawall::compiled, even if nothing links it" OFF)
option(SEAWALL_INSTALL "Add Seawall's install rules" ${PROJECT_IS_TOP_LEVEL})

include(cmake/targets.cmake)

if(SEAWALL_BUILD_TESTS OR SEAWALL_BUILD_EXAMPLES OR SEAWALL_BUILD_BENCH)
  include(cmake/development.cmake)
  enable_testing()
endif()

# After development.cmake, which may add adapters to seawall::compiled.
if(SEAWALL_INSTALL)
  include(cmake/install.cmake)
endif()

if(SEAWALL_BUILD_TESTS)
  add_subdirectory(tests)
endif()
if(SEAWALL_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(SEAWALL_BUILD_BENCH)
  add_subdirectory(bench)
endif()
