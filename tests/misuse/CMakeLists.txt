if(SEAWALL_RUNTIME_TESTS_ONLY OR MSVC)
  return()
endif()

# Shows that each error comes from its mistake, and not from the rest of the file.
add_library(misuse_corrected OBJECT mistakes.cpp)
target_link_libraries(misuse_corrected PRIVATE seawall_strict)

# expect_error(TEXT MISTAKE...): each mistake, a macro in mistakes.cpp, gives one error with this text.
function(expect_error text)
  foreach(mistake IN LISTS ARGN)
    string(TOLOWER ${mistake} name)
    add_test(NAME misuse_${name}
             COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
                     -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp -DMISTAKE=${mistake} -DEXPECTED=${text}
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_one_error.cmake)
  endforeach()
endfunction()

expect_error("the fallback cannot stand in for this call's result"
             FALLBACK_VALUE FALLBACK_RESULT FALLBACK_PARAMETER FALLBACK_DANGLES FALLBACK_ERASED)
expect_error("the classifier cannot take this call's result" CLASSIFIER_PARAMETER CLASSIFIER_VOID CLASSIFIER_RESULT)
expect_error("the operation's result must be movable" IMMOVABLE_RESULT IMMOVABLE_RESULT_CALLED)
expect_error("a thread pool runs a copy of the operation" MOVE_ONLY_OPERATION)
expect_error("submit needs a thread pool in the pipeline" SUBMIT_WITHOUT_POOL)
