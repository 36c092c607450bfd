# Fails a configuration that looks for, or fetches, anything but Threads, Git, Seawall and what ALLOW matches.

function(refuse_dependency method name)
  if(NOT name MATCHES "^(Threads|Git|seawall)$" AND NOT name MATCHES "^(${ALLOW})$")
    message(FATAL_ERROR "A user's build must not need ${name} (${method})")
  endif()
endfunction()

cmake_language(SET_DEPENDENCY_PROVIDER refuse_dependency
               SUPPORTED_METHODS FIND_PACKAGE FETCHCONTENT_MAKEAVAILABLE_SERIAL)
