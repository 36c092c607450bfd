// Steady requests to the service from a few threads, counted by the phase in which each began.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "storefront.hpp"

namespace service {

/// Of calls to one dependency.
struct answers {
  int live = 0;
  int fallback = 0;
  int lost = 0;  ///< neither: an error, or a wrong answer
};

struct phase {
  std::string name;
  int started = 0;
  int ended = 0;
  answers catalog{};
  answers quotes{};
  std::chrono::steady_clock::duration slowest{};
};

class traffic {
 public:
  traffic(const storefront& shop, const std::string& first_phase);

  /// Returns when the requests of earlier phases have ended. New ones do not pause meanwhile.
  void begin(const std::string& name);

  /// Returns when this many requests of the current phase have ended.
  void await(int requests);

  [[nodiscard]] std::vector<phase> stop();

 private:
  void request();

  const storefront& shop_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<phase> phases_;
  std::vector<std::jthread> callers_;
};

}  // namespace service
