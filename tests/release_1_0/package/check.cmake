# Installs BUILD, a build of SOURCE, under SCRATCH, and checks its targets and headers. CXX is the compiler, and
# INCLUDES has the folders of the adapters' libraries.
# Pinned: this file never changes. See tests/release_1_0/README.md.
cmake_minimum_required(VERSION 3.25)

set(prefix ${SCRATCH}/prefix)
file(REMOVE_RECURSE ${SCRATCH})
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --prefix ${prefix} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${SCRATCH}/user -G ${GENERATOR}
                        -DCMAKE_CXX_COMPILER=${CXX} -DCMAKE_PREFIX_PATH=${prefix} COMMAND_ERROR_IS_FATAL ANY)
if(NOT EXISTS ${prefix}/share/pkgconfig/seawall.pc)
  message(SEND_ERROR "seawall.pc is not installed")
endif()

list(REMOVE_ITEM INCLUDES ${SOURCE}/include)
list(TRANSFORM INCLUDES PREPEND -idirafter)

# Sets `text` to the header, preprocessed alone with its macros kept. Compiling each would take ten times as long.
function(preprocess header)
  execute_process(COMMAND ${CXX} -std=c++20 -E -P -dD ${ARGN} -I${prefix}/include ${INCLUDES} -x c++
                          ${prefix}/include/seawall/${header} -w
                  OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  return(PROPAGATE text)
endfunction()

# The header brings these names with it. Each stands for the names that were declared beside it.
function(expect_header header)
  preprocess(${header})
  foreach(name IN LISTS ARGN)
    string(FIND "${text}" " ${name}" at)
    if(at EQUAL -1)
      message(SEND_ERROR "In release 1.0.0, <seawall/${header}> declares ${name}")
    endif()
  endforeach()
endfunction()

set(core pipeline_builder any_pipeline start_call co_try_call SEAWALL_VERSION_MAJOR)
set(durable redelivery_queue idempotency_table lease_table fence_table fencing_token store_error)

expect_header(version.hpp SEAWALL_VERSION_MAJOR)
expect_header(fence.hpp fencing_token)
expect_header(http.hpp http_verdict parse_retry_after verdict_kind)
expect_header(seawall.hpp ${core})
expect_header(testing.hpp ${core} manual_clock)
expect_header(health_check.hpp ${core} health_check_options)
expect_header(process_pool.hpp ${core} process_pool_options)
expect_header(metrics.hpp ${core} metrics_snapshot)
expect_header(registry.hpp ${core} metrics_snapshot registry_options policy_config config_error)
expect_header(adapters/asio.hpp ${core} async_try_call)
expect_header(adapters/curl.hpp ${core} curl_client http_verdict)
expect_header(adapters/fmt.hpp ${core} log_to)
expect_header(adapters/grpc.hpp ${core} grpc_async_call grpc_incoming grpc_verdict)
expect_header(adapters/json.hpp ${core} read_json_config registry_options metrics_snapshot)
expect_header(adapters/prometheus.hpp ${core} prometheus_collector metrics_snapshot)
expect_header(adapters/kafka.hpp ${core} kafka_queue dead_letter store_error)
expect_header(adapters/sqlite.hpp ${core} ${durable} sqlite_store)
expect_header(adapters/postgres.hpp ${core} ${durable} postgres_store)

preprocess(adapters/asio.hpp -DSEAWALL_BOOST_ASIO)
if(NOT text MATCHES "#define BOOST_ASIO_")
  message(SEND_ERROR "In release 1.0.0, SEAWALL_BOOST_ASIO chooses Boost.Asio")
endif()

if(CMAKE_HOST_LINUX)
  preprocess(seawall.hpp -DSEAWALL_PORTABLE)
  string(REPLACE "#define SEAWALL_PORTABLE 1\n" "" portable "${text}")
  preprocess(seawall.hpp)
  if(portable STREQUAL text)
    message(SEND_ERROR "In release 1.0.0, SEAWALL_PORTABLE turns off what is particular to Linux")
  endif()
endif()
