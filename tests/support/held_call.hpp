// A call that stays inside its operation until the test lets it go: it holds its permits meanwhile.
//
// It has a thread only to have a stack. That thread and the test's never run at the same time.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "support/script.hpp"

namespace seawall::test {

class held_call {
 public:
  /// Returns once `call` has started the script that it is given, or has ended without.
  explicit held_call(const std::function<outcome<reply>(const script&)>& call) {
    thread_ = std::thread([this, call] {
      outcome<reply> ended = call([this](context&) { return await_last_step(); });
      const std::lock_guard lock(mutex_);
      result_.emplace(std::move(ended));
      changed_.notify_all();
    });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return admitted_ || result_; });
  }

  held_call(const held_call&) = delete;
  held_call& operator=(const held_call&) = delete;

  ~held_call() { finish(fails(verdict::ignored())); }

  [[nodiscard]] bool admitted() const noexcept { return admitted_; }

  /// Ends the operation with `last`, and waits for the call to return. Only the first use counts.
  const outcome<reply>& finish(const step& last = succeeds()) {
    if (thread_.joinable()) {
      std::unique_lock lock(mutex_);
      last_ = last;
      changed_.notify_all();
      lock.unlock();
      thread_.join();
    }
    return *result_;
  }

 private:
  step await_last_step() {
    std::unique_lock lock(mutex_);
    admitted_ = true;
    changed_.notify_all();
    changed_.wait(lock, [this] { return last_.has_value(); });
    return *last_;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool admitted_ = false;
  std::optional<step> last_;
  std::optional<outcome<reply>> result_;
  std::thread thread_;
};

}  // namespace seawall::test
