// libcurl's handles, kept between attempts. libcurl cannot share a connection between threads, so each
// attempt in flight has its handles to itself.
//
// A multi handle holds connections and the results of lookups, and libcurl has no way to drop only some of
// them. So each serves one origin, and is destroyed when that origin stops answering on it.
#pragma once

#include <curl/curl.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <list>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "seawall/detail/exceptions.hpp"
#include "seawall/detail/memory.hpp"

namespace seawall::detail {

/// All of `url` before its path. Two spellings of one origin merely don't share connections.
constexpr std::string_view origin_of(std::string_view url) noexcept {
  const std::size_t end = url.find_first_of("/?#");
  const bool after_scheme = end != std::string_view::npos && url.substr(end).starts_with("//");
  return url.substr(0, after_scheme ? url.find_first_of("/?#", end + 2) : end);
}

/// What an attempt has shown about the connections that are kept for its origin.
enum class connection_state { untried, answering, suspect };

class curl_sessions {
  struct route {
    std::string origin;
    std::unique_ptr<CURLM, c_deleter<curl_multi_cleanup>> multi;
    std::uint64_t answered_at = 0;
  };

 public:
  /// One attempt's handles. Either is null if libcurl could not make it.
  class session {
   public:
    [[nodiscard]] CURL* easy() const noexcept { return easy_.get(); }
    [[nodiscard]] CURLM* multi() const noexcept { return route_.front().multi.get(); }

   private:
    friend curl_sessions;

    std::list<route> route_;  // of one, so that it moves to and from the idle ones without allocating
    std::unique_ptr<CURL, c_deleter<curl_easy_cleanup>> easy_;
    std::uint64_t taken_at_ = 0;
  };

  explicit curl_sessions(std::size_t max_idle) : max_idle_(max_idle) {
    // Never undone: a pool's abandoned attempt may still be in libcurl when the last client goes.
    static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (started != CURLE_OK) raise(std::runtime_error("seawall: curl_global_init failed"));
    easy_handles_.reserve(max_idle);
  }

  [[nodiscard]] session take(std::string_view origin) {
    session taken = take_idle(origin);
    if (!taken.easy_) taken.easy_.reset(curl_easy_init());
    if (taken.route_.empty()) taken.route_.push_back({std::string(origin), new_multi()});
    return taken;
  }

  /// A suspect connection takes with it the origin's others that have not answered since the attempt began:
  /// what silenced one has likely silenced all, and each would cost a retry.
  void give_back(session used, connection_state state) {
    std::list<route> dropped;  // after the lock is released, since closing a connection can run user code
    const std::lock_guard lock(mutex_);
    if (easy_handles_.size() < max_idle_) easy_handles_.push_back(std::move(used.easy_));
    route& own = used.route_.front();
    const bool suspect = state == connection_state::suspect;
    if (state == connection_state::answering) own.answered_at = ++ticks_;
    std::size_t newer = suspect ? 0 : 1;
    for (auto next = routes_.begin(); next != routes_.end();) {
      const auto other = next++;
      if (other->origin != own.origin) continue;
      if ((suspect && other->answered_at < used.taken_at_) || ++newer > max_idle_) {
        dropped.splice(dropped.end(), routes_, other);
      }
    }
    if (!suspect) routes_.splice(routes_.begin(), used.route_);
    if (routes_.size() > max_idle_ * busy_origins) {
      dropped.splice(dropped.end(), routes_, std::prev(routes_.end()));
    }
  }

 private:
  /// There is room for this many origins with `max_idle` connections each, or more with fewer.
  static constexpr std::size_t busy_origins = 8;

  /// The ones used last, which are the likeliest to be alive.
  session take_idle(std::string_view origin) {
    session taken;
    const std::lock_guard lock(mutex_);
    taken.taken_at_ = ++ticks_;
    if (!easy_handles_.empty()) {
      taken.easy_ = std::move(easy_handles_.back());
      easy_handles_.pop_back();
    }
    auto found = routes_.begin();
    while (found != routes_.end() && found->origin != origin) ++found;
    if (found != routes_.end()) taken.route_.splice(taken.route_.end(), routes_, found);
    return taken;
  }

  static std::unique_ptr<CURLM, c_deleter<curl_multi_cleanup>> new_multi() {
    // CURLMOPT_QUICK_EXIT: without it, libcurl 8.20 and later waits for a lookup when the handle is
    // destroyed. By number, since the library may be newer than its headers were. An older one refuses the
    // option.
    constexpr int quick_exit = CURLOPTTYPE_LONG + 21;
#if LIBCURL_VERSION_NUM >= 0x081400
    static_assert(quick_exit == CURLMOPT_QUICK_EXIT);
#endif
    std::unique_ptr<CURLM, c_deleter<curl_multi_cleanup>> made(curl_multi_init());
    if (made) curl_multi_setopt(made.get(), static_cast<CURLMoption>(quick_exit), 1L);
    return made;
  }

  const std::size_t max_idle_;
  std::mutex mutex_;
  std::uint64_t ticks_ = 0;  // orders the attempts' starts and answers
  std::list<route> routes_;  // the one used last is first
  std::vector<std::unique_ptr<CURL, c_deleter<curl_easy_cleanup>>> easy_handles_;
};

}  // namespace seawall::detail
