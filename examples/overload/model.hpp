// The world of the experiments: virtual time, seeded chance, a server with a queue, and its clients.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <random>
#include <seawall/seawall.hpp>
#include <seawall/testing.hpp>
#include <vector>

namespace overload {

using namespace std::chrono_literals;
using seawall::duration;

/// The server's reply is its own verdict.
using reply = seawall::verdict;
using client = seawall::any_pipeline<reply>;
using respond = seawall::completion<reply>;
using operation = std::function<void(seawall::context&, respond)>;
using on_outcome = std::function<void(const seawall::outcome<reply>&)>;

inline double in_seconds(duration length) {
  return std::chrono::duration<double>(length).count();
}

class world {
 public:
  explicit world(std::uint64_t seed) : seed_(seed), bits_(seed) {}

  /// On this world's clock and seed.
  [[nodiscard]] seawall::pipeline_builder<seawall::classifier<reply (*)(const reply&)>> builder() const;

  [[nodiscard]] duration now() const { return clock->now().time_since_epoch(); }

  double uniform();

  /// Log-normal. `spread` is the standard deviation as a share of the mean.
  duration around(duration mean, double spread);

  /// Calls `arrive` at random moments (a Poisson process), whatever becomes of earlier calls.
  void offer(double per_second, duration until, const std::function<void()>& arrive);

  /// Runs until nothing is left to happen.
  void drain() const;

  const std::shared_ptr<seawall::manual_clock> clock = std::make_shared<seawall::manual_clock>();

 private:
  std::uint64_t seed_;
  std::mt19937_64 bits_;  // unlike the standard distributions, the same in every library
};

struct server_shape {
  int workers;
  duration service;  ///< the mean time for one request
  double spread;
  std::size_t queue;      ///< requests that may wait; any more are refused at once
  double stragglers = 0;  ///< the share of requests that take `slowdown` times as long
  int slowdown = 50;

  [[nodiscard]] double capacity() const { return workers / in_seconds(service); }
};

/// First in, first out. It cannot tell that a client has given up, and does that request's work all the same.
class server {
 public:
  server(world& place, const server_shape& shape) : world_(place), shape_(shape) {}

  /// Requests that are being served finish as they would have.
  void reshape(const server_shape& shape);

  /// The client's side of one attempt, which it gives up at its deadline.
  void request(const respond& done);

 private:
  void serve();

  world& world_;
  server_shape shape_;
  int busy_ = 0;
  std::deque<respond> waiting_;
};

void start(const client& policies, const operation& attempt, const on_outcome& ended);

/// Whether an adaptive limit refused the call.
inline bool was_shed(const seawall::outcome<reply>& ended) {
  const auto why = ended.rejection();
  return why && why->code == seawall::errc::overloaded;
}

/// Adds one to the count for the second that `moment` is in, unless that is past the last.
void count_at(std::vector<double>& each_second, duration moment);

/// The mean of the values from second `from` up to `to`.
double mean_of(const std::vector<double>& each_second, duration from, duration to);

/// The most that `part` is of `whole`, in any period of this length.
double worst_ratio(const std::vector<double>& part, const std::vector<double>& whole, duration period);

/// In milliseconds. Zero if there are none.
double percentile_of(std::vector<duration> latencies, std::size_t percent);

inline double p99_of(const std::vector<duration>& latencies) {
  return percentile_of(latencies, 99);
}

}  // namespace overload
