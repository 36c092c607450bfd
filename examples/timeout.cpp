// Give a call a deadline, and help the operation to keep it.
//
// C++ cannot stop a thread, so the call returns only when the operation does. For an operation that can be
// neither limited nor interrupted, see thread_pool.cpp.

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <string_view>
#include <thread>

#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>

using namespace std::chrono_literals;

namespace {

// Most clients take a timeout: pass them `ctx.remaining()`, or `ctx.timeout_ms()`.
void takes_a_timeout(seawall::context& ctx) {
  std::this_thread::sleep_for(ctx.remaining());
  throw std::runtime_error("no reply");
}

// Others can be interrupted, through `ctx.stop_token()` or a callback given to `ctx.on_cancel`.
void takes_a_stop_token(seawall::context& ctx) {
  std::mutex mutex;
  std::condition_variable_any reply;
  std::unique_lock lock(mutex);
  reply.wait(lock, ctx.stop_token(), [] { return false; });
  throw std::runtime_error("interrupted");
}

void takes_its_time() {
  std::this_thread::sleep_for(300ms);
}

}  // namespace

int main() {
  const auto search = seawall::pipeline_builder("search").timeout(100ms).build();

  const auto show = [&](std::string_view label, auto operation, const seawall::call_options& options = {}) {
    const auto start = std::chrono::steady_clock::now();
    const auto result = search.try_call(operation, options);
    fmt::print("{:>4} ms  {}: {}\n", (std::chrono::steady_clock::now() - start) / 1ms, label, result);
  };

  show("given the time left", takes_a_timeout);
  show("stopped by the token", takes_a_stop_token);
  show("ignoring the deadline", takes_its_time);

  // A side effect that has happened is not hidden, even if it came late.
  show("late, but not idempotent", takes_its_time, {.idempotent = false});
}
