// Write a strategy: when a token expires, many calls share one refresh and then try again.

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <seawall/adapters/fmt.hpp>
#include <seawall/seawall.hpp>

using namespace std::chrono_literals;

namespace {

class token_refresh {
 public:
  struct per_call {
    int generation = 0;  // of the token that the call began with
    bool has_asked = false;
    bool has_repeated = false;
  };

  explicit token_refresh(std::function<std::string()> fetch) : fetch_(std::move(fetch)) {}

  [[nodiscard]] std::string token() const {
    const std::lock_guard lock(mutex_);
    return token_;
  }

  seawall::decision before(per_call& mine, const seawall::context& /*ctx*/) const {
    mine.generation = generation_;
    return seawall::decision::run();
  }

  // The classifier says `again` for an expired token, so a write may be repeated too.
  seawall::decision after(per_call& mine, const seawall::context& /*ctx*/, seawall::outcome<int>& status) {
    if (!status.has_value() || status.value() != 401 || mine.has_repeated) return seawall::decision::finish();

    const std::lock_guard lock(mutex_);
    if (generation_ != mine.generation) {
      mine.has_repeated = true;
      return seawall::decision::run();
    }
    const bool has_waited = std::exchange(mine.has_asked, true);
    if (refreshing_) return seawall::decision::ask_again(10ms);
    if (has_waited) return seawall::decision::finish();  // the refresh has failed

    // A strategy must not block, so the token is fetched on another thread.
    refreshing_ = !background_.submit([this] { refresh(); });
    return seawall::decision::ask_again(10ms).with_event("token_expired");
  }

 private:
  void refresh() {
    const auto fresh = login_.try_call(fetch_);
    const std::lock_guard lock(mutex_);
    refreshing_ = false;
    if (!fresh.ok()) return;
    token_ = fresh.value();
    ++generation_;
  }

  const std::function<std::string()> fetch_;
  mutable std::mutex mutex_;
  std::string token_ = "expired";
  std::atomic<int> generation_ = 0;
  bool refreshing_ = false;
  const seawall::pipeline<seawall::retry> login_ = seawall::pipeline_builder("login").retry().build();
  // Last, so that its thread has ended before the other members do.
  const seawall::pipeline<seawall::thread_pool> background_ =
      seawall::pipeline_builder("refresh").thread_pool({.threads = 1, .max_queued = 1}).build();
};

seawall::verdict judge(int status) {
  return status == 401 ? seawall::verdict::again() : seawall::verdict::success();
}

}  // namespace

int main() {
  std::atomic<int> logins = 0;
  const auto tokens = std::make_shared<token_refresh>([&] {
    ++logins;
    std::this_thread::sleep_for(50ms);
    return std::string("fresh");
  });
  const auto orders =
      seawall::pipeline_builder("orders").timeout(5s).with(tokens).circuit_breaker().classify(judge).build();

  std::atomic<int> placed = 0;
  const auto place_order = [&] { return tokens->token() == "fresh" ? (++placed, 201) : 401; };
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers)
    caller = std::jthread([&] { orders.call(place_order, {.idempotent = false}); });
  callers.clear();

  fmt::print("8 callers placed {} orders, with {} login\n", placed.load(), logins.load());
}
