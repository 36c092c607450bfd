// The tests' entry point, and with the argument "worker", their worker.
#include <sys/prctl.h>

#include <cstdlib>
#include <cstring>

#include "process/fixture.hpp"

namespace seawall::test {
namespace {

[[noreturn]] void spin() {
  ::prctl(PR_SET_NAME, "spinning");
  for (volatile bool forever = true; forever;) {
  }
  std::abort();
}

// Without fork handlers, as if the child had been started before `serve`, or by a library that avoids them.
pid_t leave_a_child() {
  const pid_t child = ::_Fork();
  if (child != 0) return child;
  for (;;) ::pause();
}

std::string signal_state() {
  sigset_t blocked;
  ::pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
  struct sigaction handling{};
  ::sigaction(SIGCHLD, nullptr, &handling);
  return std::string(sigismember(&blocked, SIGTERM) == 1 ? "blocked" : "open") +
         (handling.sa_handler == SIG_IGN ? " ignored" : " default");
}

// Becomes a host, whose own worker spins. Returns that worker's id.
std::string be_a_host(std::string_view how) {
  static const caller calls;
  process_pool_options options = one_worker();
  if (how == "script") options.command.insert(options.command.begin(), {"sh", "-c", R"("$0" "$@"; exit)"});
  if (how == "early") options = one_worker("spin");
  static const process_pool pool(options);
  if (how == "early") return contents("/proc/thread-self/children");
  const pid_t id = calls.id_from(pool);
  if (how == "fork") {
    const pid_t child = leave_a_child();
    ::setpgid(child, id);  // out of reach of this host's own pool, and ended with the worker
  }
  static const std::jthread stuck = in_thread([] { calls.ask(pool, "spin"); });
  return std::to_string(id);
}

std::string misbehave(std::string_view verb, const std::string& rest) {
  if (verb == "spin") spin();
  if (verb == "exit") ::_exit(std::stoi(rest));
  if (verb == "signal") {
    std::signal(std::stoi(rest), SIG_DFL);  // a sanitizer has its own handlers
    std::raise(std::stoi(rest));
  }
  if (verb == "scribble") return std::to_string(::write(detail::worker_channel, rest.data(), rest.size()));
  if (verb == "child") return std::to_string(leave_a_child());
  if (verb == "both") {
    const pid_t child = ::fork();
    if (child == 0) return "from the child";
    ::waitpid(child, nullptr, 0);
    return "from the worker";
  }
#ifdef __cpp_exceptions
  if (verb == "throw") throw std::runtime_error(rest);
  if (verb == "throw_int") throw 7;
#endif
  return "unknown request";
}

std::string handle(std::string_view request) {
  const std::string_view verb = request.substr(0, request.find(' '));
  std::string rest(request.substr(std::min(request.size(), verb.size() + 1)));
  if (verb == "echo" || verb.empty()) return rest;
  if (verb == "id") return std::to_string(::getpid());
  if (verb == "fill") return {std::string(std::stoul(rest), 'x')};
  if (verb == "descriptors") return std::to_string(open_descriptors());
  if (verb == "signals") return signal_state();
  if (verb == "host") return be_a_host(rest);
  if (verb == "print") return std::to_string(std::printf("%s", rest.c_str()));
  if (verb == "stop") {
    std::raise(SIGSTOP);
    return "continued";
  }
  return misbehave(verb, rest);
}

int work(const std::string& before) {
  const rlimit no_core_dumps{};
  ::setrlimit(RLIMIT_CORE, &no_core_dumps);
  if (before == "spin") spin();
  if (before == "stop") std::raise(SIGSTOP);
  if (before == "print") std::printf("before,");
  if (before.starts_with("needs ") && ::access(before.c_str() + 6, F_OK) != 0) ::_exit(3);
  if (before == "newer") {
    const detail::message_header header{.version = 999, .kind = detail::message_kind::ready};
    return ::write(detail::worker_channel, &header, sizeof header) > 0 ? 0 : 1;
  }
  const int status = serve(handle);
  if (before == "print") std::printf("after %d", status);
  if (before == "linger") spin();
  std::fflush(stdout);
  ::_exit(status);  // a sanitizer's work at exit is slow
}

}  // namespace
}  // namespace seawall::test

int main(int argc, char** argv) {
  if (argc == 3 && std::strcmp(argv[1], "worker") == 0) return seawall::test::work(argv[2]);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
