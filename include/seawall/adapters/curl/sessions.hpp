// libcurl's handles, kept between attempts for the sake of their connections. libcurl cannot share a
// connection between threads, so each attempt in flight has a session to itself.
#pragma once

#include <curl/curl.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

#include "seawall/detail/exceptions.hpp"
#include "seawall/detail/list.hpp"

namespace seawall::detail {

/// The multi handle holds the connections. It is there because another thread can wake it.
class curl_session : pinned {
 public:
  curl_session() = default;
  curl_session(const curl_session&) = delete;
  curl_session& operator=(const curl_session&) = delete;

  ~curl_session() {
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
  }

  CURL* const easy = curl_easy_init();
  CURLM* const multi = curl_multi_init();
};

class curl_sessions {
 public:
  explicit curl_sessions(std::size_t max_idle) : max_idle_(max_idle) {
    // Never undone: a pool's abandoned attempt may still be in libcurl when the last client goes.
    static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (started != CURLE_OK) raise(std::runtime_error("seawall: curl_global_init failed"));
    idle_.reserve(max_idle);
  }

  /// The one used last, whose connections are the likeliest to be alive. Null if libcurl cannot make one.
  [[nodiscard]] std::unique_ptr<curl_session> take() {
    {
      const std::lock_guard lock(mutex_);
      if (!idle_.empty()) {
        std::unique_ptr<curl_session> session = std::move(idle_.back());
        idle_.pop_back();
        return session;
      }
    }
    auto made = std::make_unique<curl_session>();
    return made->easy != nullptr && made->multi != nullptr ? std::move(made) : nullptr;
  }

  /// One too many is destroyed after the lock is released, since closing a connection can run user code.
  void give_back(std::unique_ptr<curl_session> session) {
    const std::lock_guard lock(mutex_);
    if (idle_.size() < max_idle_) idle_.push_back(std::move(session));
  }

 private:
  const std::size_t max_idle_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<curl_session>> idle_;
};

}  // namespace seawall::detail
