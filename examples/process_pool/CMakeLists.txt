if(UNIX)
  seawall_add_example(process_pool SOURCES main.cpp SERIAL PRINTS
    "a thumbnail of cat.png" "SIGSEGV" "timed_out" "not an image" "a thumbnail of dog.png" "4 workers started")
endif()
