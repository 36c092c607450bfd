// Thousands of concurrent Asio TCP requests on one thread, through all five policies, to a flaky server.

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <asio/redirect_error.hpp>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <map>
#include <optional>
#include <system_error>

#include <seawall/adapters/asio.hpp>

#include "flaky_server.hpp"

using namespace std::chrono_literals;
using asio::ip::tcp;

namespace {

/// Empty if it is the fallback's.
using reply = std::optional<std::uint32_t>;

/// Both ends of a connection are in this process, and the server's may linger after the client has left.
int connections_allowed() {
  constexpr rlim_t wanted = 1000;
  constexpr rlim_t descriptors_each = 4;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, wanted * descriptors_each));
  setrlimit(RLIMIT_NOFILE, &files);
  return static_cast<int>(std::min(wanted, files.rlim_cur / descriptors_each));
}

/// An ordinary Asio client. A deadline cancels whichever of these steps it is in.
asio::awaitable<reply> echo(tcp::endpoint address, std::uint32_t number, seawall::context& ctx) {
  tcp::socket socket(co_await asio::this_coro::executor);
  try {
    co_await socket.async_connect(address, asio::use_awaitable);
  } catch (const std::system_error&) {
    ctx.report(seawall::verdict::not_sent());
    throw;
  }
  co_await asio::async_write(socket, asio::buffer(&number, sizeof number), asio::use_awaitable);
  std::uint32_t answer = 0;
  co_await asio::async_read(socket, asio::buffer(&answer, sizeof answer), asio::use_awaitable);
  co_return answer;
}

/// Counts what is in progress.
struct gauge {
  struct entry {
    explicit entry(gauge& counted) : owner(counted) { owner.most = std::max(owner.most, ++owner.now); }
    entry(const entry&) = delete;
    entry& operator=(const entry&) = delete;
    ~entry() { --owner.now; }

    gauge& owner;
  };

  int now = 0;
  int most = 0;
};

class demo {
 public:
  /// Returns whether all went as it should.
  bool run() {
    const auto start = std::chrono::steady_clock::now();
    asio::co_spawn(io_, script(), rethrow);
    io_.run();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

    const flaky::server_tally& served = server_.tally();
    fmt::print("\n{} of {} calls ended in {:.1f} s on one thread, up to {} at once on {} connections.\n",
               ended_, started_, took.count(), calls_.most, open_.most);
    fmt::print("Server: {} prompt, {} slow, {} dropped, {} hung, {} refused.\n", served.prompt, served.slow,
               served.dropped, served.hung, refused_);
    using enum seawall::event_kind;
    fmt::print("Pipeline: {} queued, {} timeouts, {} retries, {} rejections, {} fallbacks.\n",
               events_[queued], events_[timed_out], events_[retry_scheduled], events_[rejected],
               events_[fallback_used]);

    check(wrong_ == 0 && ended_ == started_, "each call gets its own number back, or the fallback");
    check(limit_.snapshot().in_use == 0 && limit_.snapshot().queued == 0, "every permit is returned");
    check(events_[queued] > 0 && open_.most <= connections_, "the bulkhead bounds the connections");
    check(served.hung > 0 && events_[timed_out] > 0, "hung requests time out");
    check(served.dropped > 0 && saved_by_retry_ > 0, "retries save calls");
    return passed_;
  }

 private:
  static void rethrow(const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  }

  asio::awaitable<void> script() {
    int answered = co_await wave("flaky", 100);
    check(answered > 0, "a flaky server still answers");
    co_await wave("flaky", 3000);  // how many of these are in time depends on the machine

    server_.set_down(true);
    answered = co_await wave("down", 500);
    check(answered == 0 && breaker_.state() != seawall::circuit_state::closed, "an outage opens the breaker");

    server_.set_down(false);
    for (int probes = 0; probes < 50 && breaker_.state() != seawall::circuit_state::closed; ++probes) {
      co_await flaky::sleep_for(100ms);
      co_await call(0);
    }
    check(breaker_.state() == seawall::circuit_state::closed, "a probe closes the breaker again");
    co_await wave("back", 400);
    server_.stop();
  }

  /// Starts `count` calls at once. Gives how many the server answered.
  asio::awaitable<int> wave(const char* name, int count) {
    asio::steady_timer all_done(io_, asio::steady_timer::time_point::max());
    int answered = 0;
    for (int index = 0; index < count; ++index) {
      asio::co_spawn(io_, call(static_cast<std::uint32_t>(++started_)),
                     [&](const std::exception_ptr& error, bool real) {
                       rethrow(error);
                       answered += real ? 1 : 0;
                       if (++ended_ == started_) all_done.cancel();
                     });
    }
    std::error_code cancelled;
    co_await all_done.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
    fmt::print("Server {:<5}  {:>4} calls: {:>4} answered, {:>4} fell back\n", name, count, answered,
               count - answered);
    co_return answered;
  }

  /// Gives whether the server answered.
  asio::awaitable<bool> call(std::uint32_t number) {
    const auto request = [&](seawall::context& ctx) -> asio::awaitable<reply> {
      const gauge::entry connection(open_);
      co_return co_await echo(server_.address(), number, ctx);
    };
    const gauge::entry in_flight(calls_);
    const seawall::outcome<reply> result =
        co_await seawall::async_try_call(echoes_, request, asio::use_awaitable);

    const bool real = !result.from_fallback();
    if (result.value() != (real ? reply(number) : std::nullopt)) ++wrong_;
    if (real && result.attempts() > 1) ++saved_by_retry_;
    co_return real;
  }

  void hear(const seawall::event& heard) {
    ++events_[heard.kind];
    if (heard.kind == seawall::event_kind::attempt_failed && heard.verdict == seawall::verdict_kind::not_sent)
      ++refused_;
    if (heard.kind != seawall::event_kind::circuit_changed) return;
    fmt::print("  breaker: {} -> {}\n", to_string(heard.transition.from), to_string(heard.transition.to));
  }

  void check(bool holds, const char* claim) {
    if (!holds) fmt::print("FAILED: {}\n", claim);
    passed_ = passed_ && holds;
  }

  std::map<seawall::event_kind, int> events_;
  gauge calls_;
  gauge open_;
  int started_ = 0;
  int ended_ = 0;
  int refused_ = 0;
  int saved_by_retry_ = 0;
  int wrong_ = 0;
  bool passed_ = true;

  const int connections_ = connections_allowed();
  const seawall::bulkhead limit_{{.max_concurrent = connections_, .max_queued = 5000}};
  // Hung requests all time out together, which a short window would take for an outage.
  const seawall::circuit_breaker breaker_{
      {.trip = seawall::failure_rate{.threshold = 0.8, .window = seawall::last_calls{400}, .min_calls = 400},
       .open_for = 300ms}};
  const seawall::any_pipeline<reply> echoes_ =
      seawall::pipeline_builder("echo")
          .fallback(reply())
          .retry({.max_attempts = 3, .backoff = seawall::full_jitter(20ms, 200ms)})
          .with(breaker_)
          .with(limit_)
          .timeout(700ms)  // each attempt, from when it has its permit
          .on_event([this](const seawall::event& heard) { hear(heard); })
          .build();

  asio::io_context io_{1};
  flaky::server server_{io_};
};

}  // namespace

int main() {
  if (!demo().run()) return EXIT_FAILURE;
  fmt::print("All checks passed.\n");
}
