// Real libcurl and a real server, on a manual clock: a deadline passes only when a test says so.
#pragma once

#include <gmock/gmock.h>

#include "seawall/adapters/curl.hpp"
#include "server.hpp"
#include "support/answers.hpp"
#include "support/unit.hpp"

namespace seawall::test {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

/// Keeps a proxy in the environment out of the way.
inline curl_options direct(curl_options options = {}) {
  options.configure = [](CURL* handle) { curl_easy_setopt(handle, CURLOPT_PROXY, ""); };
  return options;
}

inline void follow_redirects(CURL* handle) {
  curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
}

class curl : public unit {
 protected:
  [[nodiscard]] curl_request get() const { return {.url = server.url()}; }
  [[nodiscard]] curl_request post() const { return {.method = "POST", .url = server.url(), .body = "order"}; }

  /// Lets the attempt's deadline pass, once `reached` has come to `count`.
  [[nodiscard]] std::jthread expire_at(progress& reached, int count = 1) const {
    return in_thread([this, &reached, count] {
      reached.await(count);
      clock->advance(attempt_limit);
    });
  }

  static constexpr duration attempt_limit = std::chrono::hours(1);

  raw_server server;
  curl_client web{direct()};
  pipeline<retry, timeout> api = builder().retry({.backoff = constant(10ms)}).timeout(attempt_limit).build();
};

}  // namespace seawall::test
