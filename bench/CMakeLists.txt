add_executable(seawall_bench main.cpp baselines.cpp memory.cpp policies.cpp stacks.cpp work.cpp)
target_link_libraries(seawall_bench PRIVATE seawall_strict benchmark::benchmark)
