// A real HTTP server on an ephemeral loopback port, whose health can be changed while it runs.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <random>

#include "../common/reserved_port.hpp"
#include "scenario.hpp"

namespace outage {

using examples::loopback;

class server {
 public:
  /// Starts healthy. Throws if it cannot listen.
  server();
  ~server();

  /// For one thread at a time.
  void become(health next);

  [[nodiscard]] int port() const;

  /// How many requests arrived while the server was in `state`.
  [[nodiscard]] int requests_while(health state) const;

 private:
  class listener;

  int status_for_request();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  health state_ = health::healthy;
  std::map<health, int> requests_;
  std::minstd_rand luck_;  // the default seed: every server fails the same share, in the same order
  std::unique_ptr<examples::reserved_port> port_;
  std::unique_ptr<listener> listener_;  // null while down
};

}  // namespace outage
