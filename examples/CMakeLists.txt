find_package(PkgConfig QUIET)

# seawall_add_example(NAME [LINK target...] [PKG_CONFIG module...] [SERIAL] [PRINTS regex...])
#
# Builds NAME.cpp, or NAME/*.cpp, as example_NAME. Its test passes if it exits with 0, having printed a match
# for each regex, in order. SERIAL keeps other tests away from one that measures time.
# Without one of its pkg-config modules the example is left out, except in CI, which must run them all.
function(seawall_add_example name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SERIAL" "" "LINK;PKG_CONFIG;PRINTS")
  set(target example_${name})

  if(arg_PKG_CONFIG)
    if(PKG_CONFIG_FOUND)
      pkg_check_modules(${target}_needs QUIET IMPORTED_TARGET ${arg_PKG_CONFIG})
    endif()
    if(NOT ${target}_needs_FOUND)
      set(problem "The example '${name}' needs ${arg_PKG_CONFIG}, which pkg-config did not find")
      if(NOT "$ENV{CI}" STREQUAL "")
        message(FATAL_ERROR "${problem}. Install it, or unset CI to build without this example.")
      endif()
      message(STATUS "${problem}: leaving it out")
      return()
    endif()
    list(APPEND arg_LINK PkgConfig::${target}_needs)
  endif()

  file(GLOB sources CONFIGURE_DEPENDS ${name}.cpp ${name}/*.cpp)
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE seawall_strict seawall::fmt ${arg_LINK})

  list(JOIN arg_PRINTS ".*" expected)
  add_test(NAME ${target} COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${target}> "-DEXPECTED=${expected}"
                                  -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_output.cmake)
  set_tests_properties(${target} PROPERTIES LABELS examples RUN_SERIAL ${arg_SERIAL} TIMEOUT 60)
endfunction()

seawall_add_example(outage PKG_CONFIG cpp-httplib SERIAL PRINTS
  " [0-9][.][0-9][0-9] s  quotes +HEALTHY" "closed -> open" "open -> half_open" "half_open -> closed" "p99")

seawall_add_example(retry PRINTS
  "event=retry_scheduled" "read: success after 3 attempts"
  "missing: permanent after 1 attempt" "payment: transient after 1 attempt .stopped: not_idempotent"
  "payment with a key: success after 3 attempts")
seawall_add_example(circuit_breaker PRINTS
  "closed -> open" "call 4: circuit_open" "reached 3 times" "half_open -> open" "half_open -> closed"
  "call 7: success")
seawall_add_example(bulkhead PRINTS
  "2 inside, 1 queued" "fourth call: bulkhead_full after 0 attempts" "3 of 3 succeeded")
seawall_add_example(thread_pool PRINTS
  "first call: timed_out" "threads in use: 1" "second call: bulkhead_full" "threads in use: 0"
  "third call: shut_down")
seawall_add_example(timeout PRINTS
  "given the time left: timed_out" "stopped by the token: timed_out" "ignoring the deadline: timed_out"
  "not idempotent: success")
seawall_add_example(fallback PRINTS
  "live: 21 C" "cached: 21 C .from a fallback" "default: no forecast .from a fallback" "mistake: ignored")
seawall_add_example(custom_policy PRINTS
  "call 2: transient" "call 3: success" "call 4: success" "call 5: rate_limited after 0 attempts")
