# Compiles SOURCE with MISTAKE defined, and fails unless there is exactly one error, which says EXPECTED.

set(ENV{LC_ALL} C)
execute_process(COMMAND ${COMPILER} -std=c++20 -fsyntax-only -I${INCLUDE} -D${MISTAKE} ${SOURCE}
                OUTPUT_VARIABLE output ERROR_VARIABLE output)

string(REGEX MATCHALL " error: " errors "${output}")
list(LENGTH errors count)
if(NOT count EQUAL 1 OR NOT output MATCHES " error: [^\n]*seawall: ${EXPECTED}")
  message(FATAL_ERROR "Expected one error that says \"${EXPECTED}\", and got ${count}:\n${output}")
endif()
