// Pools of real workers, and ways to see what has become of their processes. main.cpp has the worker.
#pragma once

#include <dirent.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <string>

#include <seawall/process/serving.hpp>
#include <seawall/process_pool.hpp>
#include <seawall/testing.hpp>

#include "support/threads.hpp"

namespace seawall::test {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using testing::HasSubstr;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool sanitized = true;
#elif defined(__has_feature)
inline constexpr bool sanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
inline constexpr bool sanitized = false;
#endif

inline std::string own_path() {
  std::array<char, 4096> path{};
  return ::readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 ? path.data() : "";
}

/// `before` says what the worker does before `serve`.
inline process_pool_options one_worker(const std::string& before = "nothing") {
  return {.command = {own_path(), "worker", before}, .workers = 1};
}

/// The start of a file. Empty if there is none.
inline std::string contents(const std::string& path) {
  std::array<char, 4096> text{};
  const detail::file_descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return ::read(file.get(), text.data(), text.size() - 1) > 0 ? text.data() : "";
}

inline bool status_has(pid_t id, const char* text) {
  return contents("/proc/" + std::to_string(id) + "/status").find(text) != std::string::npos;
}

/// Reaped, that is.
inline bool is_gone(pid_t id) {
  return !status_has(id, "State:");
}

/// For a process whose parent has gone: its new one may never reap it.
inline bool dies(pid_t id) {
  return eventually([=] { return is_gone(id) || status_has(id, "State:\tZ"); });
}

inline bool spins(pid_t id) {
  return eventually([=] { return status_has(id, "Name:\tspinning"); });
}

inline int open_descriptors() {
  int count = 0;
  DIR* const listing = ::opendir("/proc/self/fd");
  while (::readdir(listing) != nullptr) ++count;  // NOLINT(concurrency-mt-unsafe): our own stream
  ::closedir(listing);
  return count - 3;  // ".", ".." and the listing's own
}

inline std::string crash_by(int signal) {
  return "signal " + std::to_string(signal);
}

inline std::string text_of(const process_reply& reply) {
  if (reply.rejection) return std::string(to_string(reply.rejection->code));
  return reply.error ? reply.error->what() : reply.body;
}

/// Calls have an hour on a manual clock, so only a test ends them.
struct caller {
  process_reply ask(const process_pool& pool, std::string_view request,
                    const call_options& options = {}) const {
    process_reply reply;
    const auto attempt = [&](context& ctx) { return reply = pool.try_invoke(ctx, request); };
    static_cast<void>(timed.try_call(attempt, options));
    return reply;
  }

  [[nodiscard]] pid_t id_from(const process_pool& pool, std::string_view request = "id") const {
    const process_reply reply = ask(pool, request);
    if (!reply.ok()) detail::raise(std::runtime_error(text_of(reply)));  // no test may go on to signal id 0
    return std::stoi(reply.body);
  }

  /// Makes a worker of a pool of one spin, and then calls `meanwhile` with its id, on another thread.
  process_reply hang(const process_pool& pool, const std::function<void(pid_t)>& meanwhile,
                     const call_options& options = {}) const {
    const pid_t id = id_from(pool);
    const std::jthread other = in_thread([&] {
      EXPECT_TRUE(spins(id));
      meanwhile(id);
    });
    return ask(pool, "spin", options);
  }

  std::shared_ptr<manual_clock> clock = std::make_shared<manual_clock>();
  pipeline<timeout> timed = pipeline_builder("process").clock(clock).timeout(1h).build();
};

/// Every test must leave no child, living or not, and no descriptor.
class process_test : public testing::Test, public caller {
 protected:
  void TearDown() override {
    EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
    EXPECT_EQ(open_descriptors(), descriptors_);
  }

 private:
  int descriptors_ = open_descriptors();
};

}  // namespace seawall::test
