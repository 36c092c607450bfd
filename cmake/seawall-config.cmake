# find_package(seawall [COMPONENTS adapter...]). Naming an adapter finds the library that it adapts.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/seawall-targets.cmake)

# For each adapter, the arguments that find its library.
set(seawall_fmt_needs fmt 9)
set(seawall_asio_needs Threads)  # standalone Asio has no CMake package
set(seawall_boost_asio_needs Boost 1.81)
set(seawall_curl_needs CURL 7.87)
set(seawall_grpc_needs gRPC 1.51)
set(seawall_json_needs nlohmann_json 3.11)
set(seawall_kafka_needs Threads)  # librdkafka is linked by name
set(seawall_prometheus_needs prometheus-cpp)
set(seawall_sqlite_needs SQLite3 3.35)
set(seawall_postgres_needs PostgreSQL 14)

foreach(seawall_component IN LISTS seawall_FIND_COMPONENTS)
  set(seawall_${seawall_component}_FOUND FALSE)
  if(DEFINED seawall_${seawall_component}_needs)
    # Not find_dependency, which would make an optional component's library required.
    find_package(${seawall_${seawall_component}_needs} QUIET)
    list(GET seawall_${seawall_component}_needs 0 seawall_library)
    set(seawall_${seawall_component}_FOUND ${${seawall_library}_FOUND})
    string(REPLACE ";" " " seawall_library "${seawall_${seawall_component}_needs}")
    set(seawall_problem "seawall's component '${seawall_component}' needs ${seawall_library}, which was not found")
  else()
    set(seawall_problem "seawall has no component '${seawall_component}'")
  endif()

  if(seawall_FIND_REQUIRED_${seawall_component} AND NOT seawall_${seawall_component}_FOUND)
    set(seawall_FOUND FALSE)
    set(seawall_NOT_FOUND_MESSAGE "${seawall_problem}")
    return()
  endif()
endforeach()
