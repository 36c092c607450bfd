# Stops the configuration unless every target of the release is defined.
# Pinned: this file never changes. See tests/release_1_0/README.md.

foreach(name seawall asio boost_asio curl fmt grpc json kafka postgres prometheus sqlite)
  if(NOT TARGET seawall::${name})
    message(FATAL_ERROR "Release 1.0.0 has the target seawall::${name}")
  endif()
endforeach()

get_target_property(definitions seawall::boost_asio INTERFACE_COMPILE_DEFINITIONS)
if(NOT SEAWALL_BOOST_ASIO IN_LIST definitions)
  message(FATAL_ERROR "In release 1.0.0, seawall::boost_asio defines SEAWALL_BOOST_ASIO")
endif()
