# Asio's coroutines need exceptions.
if(CMAKE_CXX_FLAGS MATCHES "-fno-exceptions")
  return()
endif()

function(add_asio_tests adapter)
  seawall_add_test(${adapter}_tests tokens.cpp executors.cpp cancellation.cpp shutdown.cpp)
  target_link_libraries(${adapter}_tests PRIVATE seawall::${adapter})
  # The files share the cost of Asio's headers and of each kind of call, so their local names must differ.
  set_target_properties(${adapter}_tests PROPERTIES UNITY_BUILD ON
                        UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
endfunction()

seawall_check_needs(has_asio "The test asio_tests" SEAWALL_ASIO_INCLUDE_DIR)
if(has_asio)
  add_asio_tests(asio)
endif()

if(SEAWALL_RUNTIME_TESTS_ONLY)
  # The sanitizers run this one example too.
  if(NOT SEAWALL_BUILD_EXAMPLES)
    add_subdirectory(${PROJECT_SOURCE_DIR}/examples/asio example)
  endif()
  return()
endif()

seawall_check_needs(has_boost "The test boost_asio_tests" Boost_FOUND)
if(has_boost)
  add_asio_tests(boost_asio)
endif()

# expect_asio_error(MISTAKE TEXT): the mistake, a macro in mistakes.cpp, gives one error with this text.
function(expect_asio_error mistake text)
  string(TOLOWER ${mistake} name)
  add_test(NAME misuse_asio_${name}
           COMMAND ${CMAKE_COMMAND} "-DCOMPILER=${CMAKE_CXX_COMPILER};${flags}" -DINCLUDE=${PROJECT_SOURCE_DIR}/include
                   -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp -DMISTAKE=${mistake} -DEXPECTED=${text}
                   -P ${PROJECT_SOURCE_DIR}/tests/misuse/expect_one_error.cmake)
endfunction()

if(has_boost AND NOT MSVC)
  set(flags -DSEAWALL_BOOST_ASIO -I${Boost_INCLUDE_DIRS})
  expect_asio_error(NO_EXECUTOR "the completion token names no executor")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    expect_asio_error(TEMPORARY_LAMBDA "before version 13, g.. destroys the captures")
    expect_asio_error(TEMPORARY_DEFERRED "before version 13, g.. destroys the captures")
  endif()
endif()
