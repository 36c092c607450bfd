# Compiles every C++ block in README.md and docs/*.md. An error names the page and its line.
#
#   ```cpp        Statements. The block is the body of a function of its own, so it cannot see the variables
#                 of another block. It can use, or shadow, what prelude.hpp declares.
#   ```cpp file   Declarations at global scope: functions, templates, specializations, `main`. Later blocks
#                 can use them, and all pages share that scope, so choose names that no other page has.
#
# A fence starts in the first column. `#include` lines are moved to the top, after prelude.hpp.

if(SEAWALL_RUNTIME_TESTS_ONLY)
  return()
endif()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
seawall_check_needs(has_asio "Compiling docs/asio.md" SEAWALL_ASIO_INCLUDE_DIR)
if(NOT has_asio)
  list(FILTER pages EXCLUDE REGEX "/asio[.]md$")
endif()
set(extract ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake)
add_custom_command(OUTPUT samples.cpp DEPENDS ${pages} ${extract} VERBATIM
                   COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" -DOUTPUT=samples.cpp -P ${extract})

add_library(doc_samples OBJECT ${CMAKE_CURRENT_BINARY_DIR}/samples.cpp)
target_include_directories(doc_samples PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(doc_samples PRIVATE seawall_test_support seawall::fmt seawall::asio)
set_target_properties(doc_samples PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
# A source's options come after the target's, so these override the project's warnings.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/samples.cpp PROPERTIES COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-Wno-shadow;-Wno-unused-variable;-Wno-unused-but-set-variable>;$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>")
