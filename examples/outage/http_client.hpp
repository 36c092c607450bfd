// The HTTP call that both services make, with counts of what it cost. Thread-safe.
#pragma once

#include <atomic>
#include <chrono>

namespace outage {

struct reply {
  int status = 0;  ///< zero if none came
  bool connected = true;
};

class http_client {
 public:
  explicit http_client(int port) : port_(port) {}

  reply get(std::chrono::milliseconds timeout);

  [[nodiscard]] int refused_connections() const { return refused_; }

  /// The most threads that were ever inside `get` together.
  [[nodiscard]] int most_at_once() const { return most_at_once_; }

 private:
  int port_;
  std::atomic<int> refused_ = 0;
  std::atomic<int> inside_ = 0;
  std::atomic<int> most_at_once_ = 0;
};

}  // namespace outage
