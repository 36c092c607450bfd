// Random queues on the manual clock. A message whose own dependency is healthy is delivered promptly,
// whatever else is in the queue. To play other seeds:
//
//     SEAWALL_FIRST_SEED=1 SEAWALL_QUEUES=10000 durable_tests --gtest_filter='*simulation*'
#include <algorithm>
#include <cstdlib>
#include <map>
#include <seawall/registry.hpp>
#include <stop_token>

#include "queue_fixture.hpp"

namespace durable {
namespace {

using namespace std::chrono_literals;
using seawall::duration;
using seawall::message;
using seawall::policy_config;

class random_queue {
 public:
  random_queue(std::uint64_t seed, seawall::store store, std::shared_ptr<seawall::manual_clock> clock)
      : seed_(seed), store_(std::move(store)), clock_(std::move(clock)) {
    make_hosts();
    make_messages();
    for (int count = draw(1, 3); count-- > 0;) workers_.push_back(new_worker());
  }

  /// What went wrong first, or nothing.
  std::string play() {
    while (fault_.empty() && !(arrivals_.empty() && promises_.empty())) {
      enqueue_arrivals();
      for (worker& each : workers_) work(each);
      clock_->advance(200ms);
      for (const auto& [id, latest] : promises_) {
        if (now() > latest) fail(id + " is not delivered");
      }
    }
    // Guessing costs each message a few offers, and each worker's pass one for each cause.
    if (refusals_ > 20 * messages_ + passes_ * hosts_.size()) fail(std::to_string(refusals_) + " refusals");
    return fault_;
  }

 private:
  static constexpr int burst = 5;

  struct host {
    std::string kind;
    int messages;
    duration up_at{};
  };

  struct worker {
    seawall::redelivery_queue queue;
    std::stop_source shutdown{};
    bool is_busy = false;
  };

  int draw(int low, int high) { return static_cast<int>(random_.between(low, high)); }
  [[nodiscard]] duration now() const { return clock_->now() - began_; }

  void fail(const std::string& what) {
    if (fault_.empty()) fault_ = what + " after " + std::to_string(now() / 1ms) + " ms";
  }

  /// Each host has its own breaker and limit: by key, or in a pipeline of its own.
  template <class Policy, class Options>
  policy_config for_each_host(const Options& options) const {
    return by_key_ ? policy_config::per_key<Policy>(options) : policy_config(options);
  }

  std::vector<policy_config> random_stack() {
    const std::vector<policy_config> all{
        for_each_host<seawall::circuit_breaker>(seawall::circuit_breaker_options{
            .trip = seawall::consecutive_failures{draw(1, 5)}, .open_for = draw(1, 3) * 1s}),
        for_each_host<seawall::rate_limiter>(
            seawall::rate_limit_options{.permits = static_cast<double>(rate_), .burst = burst}),
        for_each_host<seawall::bulkhead>(seawall::bulkhead_options{.max_concurrent = 3}),
        seawall::retry_options{.max_attempts = 2, .backoff = seawall::constant(0s)},
        seawall::timeout_options{.limit = 1s}};
    std::vector<policy_config> stack;
    for (const policy_config& each : all) {
      if (draw(0, 3) != 0) stack.insert(stack.begin() + draw(0, static_cast<int>(stack.size())), each);
    }
    return stack;
  }

  void make_hosts() {
    hosts_.push_back({"healthy", draw(1, burst)});
    for (int count = draw(1, 4); count-- > 0;) {
      const host kinds[] = {{"dead", draw(10, 120), duration::max()},
                            {"busy", draw(10, 40)},
                            {"recovering", draw(1, 20), draw(1, 10) * 1s}};
      hosts_.push_back(kinds[draw(0, 2)]);
    }
    seawall::configuration config;
    const std::size_t count = by_key_ ? 1 : hosts_.size();
    for (std::size_t n = 0; n < count; ++n) config.pipelines[std::to_string(n)] = random_stack();
    const seawall::registry made(config, {.clock = clock_});
    for (std::size_t n = 0; n < count; ++n) pipelines_.push_back(made.get(std::to_string(n)));
  }

  void make_messages() {
    for (std::size_t n = 0; n < hosts_.size(); ++n) {
      for (int count = hosts_[n].messages; count-- > 0;) {
        const message made{.id = hosts_[n].kind + '-' + std::to_string(++messages_),
                           .payload = std::to_string(n),
                           .priority = static_cast<seawall::priority>(draw(0, 2))};
        const bool is_late = n == 0 || draw(0, 9) == 0;
        arrivals_.emplace(is_late ? draw(1, 5000) * 1ms : -draw(0, 1000) * 1ms, made);
      }
    }
  }

  /// A host that has been refusing is promised a time that follows from its own troubles alone.
  void enqueue_arrivals() {
    std::vector<message> batch;
    while (!arrivals_.empty() && arrivals_.begin()->first <= now()) {
      batch.push_back(arrivals_.extract(arrivals_.begin()).mapped());
      const host& to = hosts_[std::stoul(batch.back().payload)];
      if (to.kind == "dead") continue;
      const duration own_troubles = to.up_at + 5s + to.messages * duration(1s) / rate_;
      promises_[batch.back().id] = now() + (to.kind == "healthy" ? 1s : 3 * own_troubles);
    }
    if (!batch.empty()) workers_[0].queue.enqueue_all(batch);
  }

  [[nodiscard]] worker new_worker() const {
    return {
        seawall::redelivery_queue(store_, {.backoff = seawall::constant(4s), .name = std::to_string(seed_)})};
  }

  void work(worker& self) {
    if (std::exchange(self.is_busy, true)) return;
    const auto limit = static_cast<std::size_t>(draw(1, 100));
    const auto handler = [&](const message& due) { return handle(self, due); };
    const auto by_verdict = [&](const message& due) { return handle(self, due).verdict(); };
    do {
      ++passes_;
    } while ((returns_verdicts_ ? self.queue.deliver_due(by_verdict, limit)
                                : self.queue.deliver_due(handler, limit)) > 0 &&
             !self.shutdown.stop_requested());
    if (self.shutdown.stop_requested()) self = new_worker();
    self.is_busy = false;
  }

  seawall::outcome<void> handle(worker& self, const message& due) {
    const std::size_t n = std::stoul(due.payload);
    if (n == 0 && due.attempt != 1) fail(due.id + " has spent an attempt");
    const auto attempt = [&](seawall::context& ctx) {
      if (draw(0, 19) == 0) work(workers_.back());  // meanwhile
      if (shutdowns_ > 0 && draw(0, 9) == 0 && self.shutdown.request_stop()) --shutdowns_;
      if (self.shutdown.stop_requested() || now() < hosts_[n].up_at) {
        return ctx.report(seawall::verdict::transient());
      }
      if (promises_.erase(due.id) == 0) fail(due.id + " is delivered twice");
    };
    auto result = pipelines_[by_key_ ? 0 : n].try_call(
        attempt, {.stop = self.shutdown.get_token(), .key = due.payload});
    if (result.attempts() == 0) ++refusals_;
    return result;
  }

  const std::uint64_t seed_;
  const seawall::store store_;
  const std::shared_ptr<seawall::manual_clock> clock_;
  const seawall::time_point began_ = clock_->now();
  seawall::detail::random_stream random_{seed_};
  const bool by_key_ = draw(0, 1) == 0;
  const bool returns_verdicts_ = draw(0, 2) == 0;
  const int rate_ = draw(2, 10);
  int shutdowns_ = draw(0, 2);

  std::vector<host> hosts_;
  std::vector<seawall::configured_pipeline<>> pipelines_;
  std::vector<worker> workers_;
  std::multimap<duration, message> arrivals_;
  std::map<std::string, duration> promises_;  ///< by when each message must be delivered
  std::size_t messages_ = 0;
  std::size_t passes_ = 0;
  std::size_t refusals_ = 0;
  std::string fault_;
};

std::uint64_t number_from(const char* variable, std::uint64_t otherwise) {
  const char* const text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::stoull(text) : otherwise;
}

OVER_STORES(redelivery_simulation);

TEST_P(redelivery_simulation, a_message_for_a_healthy_host_is_delivered_whatever_else_is_in_the_queue) {
  const std::uint64_t first = number_from("SEAWALL_FIRST_SEED", 1);
  const std::uint64_t count = number_from("SEAWALL_QUEUES", is_postgres(address()) ? 2 : 40);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const auto time = std::make_shared<seawall::manual_clock>();
    const seawall::store store = open_store(is_postgres(address()) ? address() : ":memory:", time);
    EXPECT_EQ(random_queue(seed, store, time).play(), "")
        << "To replay it: SEAWALL_FIRST_SEED=" << seed << " SEAWALL_QUEUES=1";
  }
}

}  // namespace
}  // namespace durable
