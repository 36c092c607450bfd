// A service with an HTTP and a gRPC dependency, /metrics and a config file, through two kills and reloads.
//
// The service is storefront.hpp and seawall.json. With --hold it goes on serving until its input closes.

#include <fmt/core.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "config_file.hpp"
#include "dependency.hpp"
#include "storefront.hpp"
#include "traffic.hpp"

using namespace std::chrono_literals;

namespace service {
namespace {

// Each step waits for requests or for a state, not for a time, so the checks hold on a slow machine.
constexpr int requests_per_phase = 300;

class script {
 public:
  explicit script(const std::string& program) : catalog_(program, "catalog"), quotes_(program, "quotes") {}

  /// Returns whether all went as it should.
  bool run() {
    say(fmt::format("metrics are at http://127.0.0.1:{}/metrics", shop_.metrics_port()));
    load_.await(requests_per_phase);
    kill_and_restart(catalog_);
    kill_and_restart(quotes_);
    reload_under_load();
    report(load_.stop());
    fmt::print("\n{}\n", failed_checks_ == 0 ? "All checks passed." : "Some checks failed.");
    std::fflush(stdout);
    return failed_checks_ == 0;
  }

 private:
  void kill_and_restart(dependency& victim) {
    load_.begin(victim.name() + " down");
    say(fmt::format("killing {}, pid {}", victim.name(), victim.pid()));
    victim.kill();
    await_breaker(victim.name(), seawall::circuit_state::open);
    load_.await(2 * requests_per_phase);

    victim.start();
    say(fmt::format("restarted {}, pid {}", victim.name(), victim.pid()));
    await_breaker(victim.name(), seawall::circuit_state::closed);
    load_.begin(victim.name() + " back");
    load_.await(requests_per_phase);
  }

  void reload_under_load() {
    load_.begin("reloads");
    constexpr int reloads = 30;
    say(fmt::format("reloading {} times, with other bulkheads each time", reloads));
    for (int done = 1; done <= reloads; ++done) {
      file_.edit(R"("max_concurrent": 16)", fmt::format(R"("max_concurrent": {})", 16 + done));
      shop_.reload();
      check(bulkhead_limit() == 16 + done, "a reload takes effect");
      load_.await(done * 2 * requests_per_phase / reloads);
    }
    check(warnings_ == 0, "a good file has no warning");

    file_.edit(R"("open_for": "300ms")", R"("open_for": 300)");
    try {
      shop_.reload();
      check(false, "a bad file is refused");
    } catch (const seawall::config_error& error) {
      say(fmt::format("a bad file is refused: {}", error.what()));
    }
    check(bulkhead_limit() == 16 + reloads, "a bad file changes nothing");

    file_.edit(R"("ratio": 0.2)", R"("ratio": 20)");
    shop_.reload();
    check(warnings_ == 1, "a doubtful setting gets a warning");
    load_.await(3 * requests_per_phase);
  }

  void await_breaker(const std::string& name, seawall::circuit_state wanted) {
    const seawall::circuit_breaker breaker = shop_.pipelines().find<seawall::circuit_breaker>(name).value();
    const auto limit = std::chrono::steady_clock::now() + 20s;
    for (; breaker.state() != wanted; std::this_thread::sleep_for(1ms)) {
      if (std::chrono::steady_clock::now() < limit) continue;
      throw std::runtime_error(fmt::format("the breaker of {} never became {}", name, to_string(wanted)));
    }
    say(fmt::format("the breaker of {} is {}", name, to_string(wanted)));
  }

  [[nodiscard]] int bulkhead_limit() const {
    return shop_.pipelines().find<seawall::bulkhead>("quotes").value().snapshot().max_concurrent;
  }

  void report(const std::vector<phase>& phases) {
    constexpr std::string_view row = "{:<14}{:>9}{:>10}{:>10}{:>6}{:>10}{:>10}{:>6}{:>12}\n";
    fmt::print("\n{:<23}{:>26}{:>26}\n", "", "catalog (HTTP)", "quotes (gRPC)");
    fmt::print(row, "phase", "requests", "live", "fallback", "lost", "live", "fallback", "lost",
               "slowest ms");
    for (const phase& p : phases) {
      fmt::print(row, p.name, p.started, p.catalog.live, p.catalog.fallback, p.catalog.lost, p.quotes.live,
                 p.quotes.fallback, p.quotes.lost, p.slowest / 1ms);
    }
    for (const phase& p : phases) {
      check_answers(p, catalog_.name(), p.catalog);
      check_answers(p, quotes_.name(), p.quotes);
    }
  }

  void check_answers(const phase& during, const std::string& name, const answers& got) {
    const std::string where = fmt::format(" ({}, in the phase '{}')", name, during.name);
    check(got.live + got.fallback == during.started, "every call is answered" + where);
    check((got.fallback > 0) == (during.name == name + " down"),
          "fallbacks answer in an outage, only" + where);
  }

  void warn(const seawall::config_warning& warning) {
    say("a file loads, with a warning: " + to_string(warning));
    ++warnings_;
  }

  void check(bool holds, std::string_view claim) {
    if (holds) return;
    fmt::print("FAILED: {}\n", claim);
    ++failed_checks_;
  }

  void say(std::string_view text) const {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start_;
    fmt::print("{:5.2f} s  {}\n", time.count(), text);
    std::fflush(stdout);
  }

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  int failed_checks_ = 0;
  int warnings_ = 0;
  const config_file file_{CONFIG_FILE};
  dependency catalog_;
  dependency quotes_;
  const storefront shop_{file_.path(), catalog_.address(), quotes_.address(),
                         [this](const seawall::config_warning& warning) { warn(warning); }};
  traffic load_{shop_, "healthy"};
};

}  // namespace
}  // namespace service

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  std::signal(SIGPIPE, SIG_IGN);
  // While every call fails at once, only this poll moves a reconnection on. gRPC's default is 5 s.
  ::setenv("GRPC_CLIENT_CHANNEL_BACKUP_POLL_INTERVAL_MS", "50", 0);  // NOLINT(concurrency-mt-unsafe)
  try {
    if (arguments.size() == 3 && arguments[0] == "--serve")
      service::serve(arguments[1], std::stoi(arguments[2]));
    const bool hold = arguments == std::vector<std::string>{"--hold"};
    if (!hold && !arguments.empty()) throw std::invalid_argument("its only option is --hold");

    service::script day(argv[0]);
    const bool passed = day.run();
    while (hold && std::getchar() != EOF) {
    }
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    fmt::print(stderr, "The example could not run: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
