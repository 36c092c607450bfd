#include "traffic.hpp"

#include <algorithm>

#include "dependency.hpp"

namespace service {
namespace {

template <class Reply, class IsRight>
void count(answers& tally, const seawall::outcome<Reply>& result, IsRight is_right) {
  if (result.ok() && result.from_fallback()) {
    ++tally.fallback;
  } else {
    ++(result.ok() && is_right(result.value()) ? tally.live : tally.lost);
  }
}

}  // namespace

traffic::traffic(const storefront& shop, const std::string& first_phase)
    : shop_(shop), phases_{{first_phase}} {
  constexpr int callers = 4;
  for (int i = 0; i < callers; ++i) {
    callers_.emplace_back([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5))) request();
    });
  }
}

void traffic::begin(const std::string& name) {
  std::unique_lock lock(mutex_);
  const std::size_t last = phases_.size() - 1;
  phases_.push_back({name});
  changed_.wait(lock, [&] { return phases_[last].ended == phases_[last].started; });
}

void traffic::await(int requests) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return phases_.back().ended >= requests; });
}

std::vector<phase> traffic::stop() {
  callers_.clear();
  return phases_;
}

void traffic::request() {
  std::unique_lock lock(mutex_);
  const std::size_t index = phases_.size() - 1;
  ++phases_[index].started;
  lock.unlock();

  const auto start = std::chrono::steady_clock::now();
  const auto name = shop_.product("ACME");
  const auto price = shop_.price("ACME");
  const auto took = std::chrono::steady_clock::now() - start;

  lock.lock();
  phase& counted = phases_[index];
  ++counted.ended;
  count(counted.catalog, name, [](const auto& reply) { return reply.body == product_name; });
  count(counted.quotes, price, [](const auto& reply) { return reply.message.price() == product_price; });
  counted.slowest = std::max(counted.slowest, took);
  changed_.notify_all();
}

}  // namespace service
