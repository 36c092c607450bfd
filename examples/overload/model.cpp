#include "model.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace overload {

seawall::pipeline_builder<seawall::classifier<reply (*)(const reply&)>> world::builder() const {
  return seawall::pipeline_builder("client").clock(clock).seed(seed_).classify(
      +[](const reply& given) { return given; });
}

double world::uniform() {
  return (static_cast<double>(bits_() >> 12U) + 0.5) * 0x1p-52;
}

duration world::around(duration mean, double spread) {
  const double variance = std::log1p(spread * spread);
  const double radius = std::sqrt(-2 * variance * std::log(uniform()));
  return seawall::any_duration(mean *
                               std::exp(radius * std::cos(2 * std::numbers::pi * uniform()) - variance / 2));
}

void world::offer(double per_second, duration until, const std::function<void()>& arrive) {
  for (duration left = until - now();;) {
    const duration gap(std::llround(-1e9 * std::log(uniform()) / per_second));
    if (gap >= left) return clock->advance(left);
    clock->advance(gap);
    left -= gap;
    arrive();
  }
}

void world::drain() const {
  while (clock->step()) {
  }
}

void server::reshape(const server_shape& shape) {
  shape_ = shape;
  serve();
}

void server::request(const respond& done) {
  if (busy_ >= shape_.workers && waiting_.size() >= shape_.queue) return done(reply::not_sent());
  done.on_cancel([done] { done(reply::transient()); });
  waiting_.push_back(done);
  serve();
}

void server::serve() {
  for (; busy_ < shape_.workers && !waiting_.empty(); waiting_.pop_front()) {
    ++busy_;
    const bool straggles = shape_.stragglers > 0 && world_.uniform() < shape_.stragglers;
    world_.clock->call_after(world_.around(shape_.service * (straggles ? shape_.slowdown : 1), shape_.spread),
                             [this, done = waiting_.front()] {
                               --busy_;
                               serve();
                               done(reply::success());
                             });
  }
}

void start(const client& policies, const operation& attempt, const on_outcome& ended) {
  seawall::start_call<reply>(policies, attempt, ended);
}

void count_at(std::vector<double>& each_second, duration moment) {
  const auto second = static_cast<std::size_t>(moment / 1s);
  if (second < each_second.size()) ++each_second[second];
}

double mean_of(const std::vector<double>& each_second, duration from, duration to) {
  return std::accumulate(each_second.begin() + from / 1s, each_second.begin() + to / 1s, 0.0) /
         in_seconds(to - from);
}

double worst_ratio(const std::vector<double>& part, const std::vector<double>& whole, duration period) {
  double worst = 0;
  for (duration to = period; to / 1s <= std::ssize(whole); to += 1s) {
    worst = std::max(worst, mean_of(part, to - period, to) / mean_of(whole, to - period, to));
  }
  return worst;
}

double percentile_of(std::vector<duration> latencies, std::size_t percent) {
  if (latencies.empty()) return 0;
  const auto rank = latencies.begin() + static_cast<std::ptrdiff_t>(latencies.size() * percent / 100);
  std::nth_element(latencies.begin(), rank, latencies.end());
  return 1000 * in_seconds(*rank);
}

}  // namespace overload
