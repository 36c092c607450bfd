# A folder of its own, so that the sanitizers' builds can add it without the other examples.
include(../add_example.cmake)

seawall_check_needs(has_asio "The example 'asio'" SEAWALL_ASIO_INCLUDE_DIR)
if(has_asio)
  seawall_add_example(asio SOURCES main.cpp LINK seawall::asio PRINTS
    "closed -> open" "half_open -> closed" "4000 of 4000 calls ended" "All checks passed")
endif()
