# find_package(seawall [COMPONENTS adapter...]). Naming an adapter finds the library that it adapts.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/seawall-targets.cmake)

foreach(seawall_component IN LISTS seawall_FIND_COMPONENTS)
  if(seawall_component STREQUAL "fmt")
    find_dependency(fmt 9)
  endif()
  if(TARGET seawall::${seawall_component})
    set(seawall_${seawall_component}_FOUND TRUE)
  elseif(seawall_FIND_REQUIRED_${seawall_component})
    set(seawall_FOUND FALSE)
    set(seawall_NOT_FOUND_MESSAGE "seawall has no component '${seawall_component}'")
  endif()
endforeach()
