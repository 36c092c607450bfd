add_executable(seawall_bench main.cpp asio.cpp async.cpp baselines.cpp memory.cpp metrics.cpp policies.cpp process_pool.cpp stacks.cpp work.cpp)
target_link_libraries(seawall_bench PRIVATE seawall_strict seawall::asio benchmark::benchmark)
