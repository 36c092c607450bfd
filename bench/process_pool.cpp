// A small round trip to a worker process, beside the least that one can cost.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <string>

#include <seawall/process_pool.hpp>

#include "harness.hpp"

namespace {

constexpr const char* ping_pong_unit = "P: socket-pair ping-pong of 64 bytes";
constexpr ssize_t message_size = 64;

void bare_ping_pong(benchmark::State& state) {
  std::array<int, 2> ends{};
  std::array<char, message_size> bytes{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return state.SkipWithError("no socket pair");
  const auto put = [&](int end) { return ::write(end, bytes.data(), bytes.size()) == message_size; };
  const auto get = [&](int end) { return ::read(end, bytes.data(), bytes.size()) == message_size; };
  const pid_t child = ::fork();
  if (child == 0) {
    ::close(ends[0]);
    while (get(ends[1]) && put(ends[1])) {
    }
    ::_exit(0);
  }
  ::close(ends[1]);
  while (state.KeepRunning()) {
    if (!put(ends[0]) || !get(ends[0])) state.SkipWithError("the other process has gone");
  }
  ::close(ends[0]);
  if (child > 0) ::waitpid(child, nullptr, 0);
}

// Under a timeout, as it would be used: each call then sets a timer and a stop callback.
void pooled_ping_pong(benchmark::State& state, const std::string& program) {
  const seawall::process_pool pool({.command = {program, bench::worker_flag}, .workers = 1});
  const auto policies = seawall::pipeline_builder("bench").timeout(std::chrono::seconds(10)).build();
  const std::string request(message_size, 'x');
  const auto call = [&] {
    return policies.call([&](seawall::context& ctx) { return pool.invoke(ctx, request); });
  };
  call();  // waits for the worker to start
  while (state.KeepRunning()) benchmark::DoNotOptimize(call());
}

}  // namespace

int bench::be_a_worker() {
  return seawall::serve([](std::string_view request) { return std::string(request); });
}

void bench::add_process_pool(const std::string& program) {
  enrol({.name = ping_pong_unit, .threads = {1}}, bare_ping_pong);
  enrol({.name = "timeout + process pool",
         .target = target{.limit = 2, .unit = ping_pong_unit},
         .threads = {1}},
        [program](benchmark::State& state) { pooled_ping_pong(state, program); });
}
