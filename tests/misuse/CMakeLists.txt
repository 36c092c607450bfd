if(SEAWALL_RUNTIME_TESTS_ONLY OR MSVC)
  return()
endif()

# Shows that each error comes from its mistake, and not from the rest of the file.
add_library(misuse_corrected OBJECT mistakes.cpp)
target_link_libraries(misuse_corrected PRIVATE seawall_strict)

seawall_expect_error("the fallback cannot stand in for this call's result"
                     FALLBACK_VALUE FALLBACK_RESULT FALLBACK_PARAMETER FALLBACK_DANGLES FALLBACK_ERASED)
seawall_expect_error("the classifier cannot take this call's result" CLASSIFIER_PARAMETER CLASSIFIER_VOID CLASSIFIER_RESULT)
seawall_expect_error("the operation's result must be movable" IMMOVABLE_RESULT IMMOVABLE_RESULT_CALLED)
seawall_expect_error("a thread pool runs a copy of the operation" MOVE_ONLY_OPERATION)
seawall_expect_error("submit needs a thread pool in the pipeline" SUBMIT_WITHOUT_POOL)
seawall_expect_error("to hedge a blocking operation, add a thread_pool after the hedge" HEDGE_WITHOUT_POOL HEDGE_INSIDE_POOL)
seawall_expect_error("this call's result R is not the T of the pipeline's cache" CACHED_TYPE)
seawall_expect_error("the injected result cannot stand in" INJECTED_RESULT)
seawall_expect_error("list idempotency_keys before any retry" KEYS_INSIDE_RETRY)
seawall_expect_error("a strategy's before must be" BEFORE_WITHOUT_PER_CALL BEFORE_RETURNS_BOOL)
seawall_expect_error("a strategy's after must be" AFTER_OTHER_RESULT AFTER_TEMPLATE)
seawall_expect_error("a strategy may have `seawall::duration time_limit" DEADLINE_AS_DURATION)
seawall_expect_error("this is no policy" MISSPELT_MEMBER COMPLETE_WITHOUT_VERDICT)
seawall_expect_error("a timeout needs a unit" TIMEOUT_WITHOUT_UNIT)
seawall_expect_error("a context cannot be copied" CONTEXT_BY_VALUE)
