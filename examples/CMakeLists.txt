include(add_example.cmake)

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
seawall_add_example(rate_limiter PRINTS
  "call 3: success" "rate_limited .retry after [0-9]" "after waiting that long: success")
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
seawall_add_example(token_refresh PRINTS "8 callers placed 8 orders, with 1 login")
seawall_add_example(polling PRINTS
  "blocking: 200 after 4 requests" "async: 200 after 4 requests" "never done: 202 after . requests .stopped: deadline")

seawall_add_example(overload PRINTS "full_jitter" "With a budget" "Targets missed: 0")
target_compile_definitions(example_overload PRIVATE CHART_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
# The files share the cost of the headers, so their local names must differ.
set_target_properties(example_overload PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# An example with needs of its own has a folder that builds it, and lists its Debian packages in `packages`.
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
