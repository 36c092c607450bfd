// A user's scheduler, which runs only when the test says so.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "seawall/seawall.hpp"
#include "support/threads.hpp"

namespace seawall::test {

class test_loop final : public scheduler {
 public:
  void post(task next) override {
    if (before_post) before_post();
    const std::lock_guard lock(mutex_);
    posted_.push_back(std::move(next));
  }

  std::unique_ptr<timer> set_timer(duration delay, task next) override {
    if (before_timer) before_timer(next);
    last_delay = delay;
    return std::make_unique<entry>(*this, std::move(next));
  }

  void run_posted() {
    while (const std::optional<task> next = take_posted()) (*next)();
  }

  /// Whether it is due or not. The task is run in place, so the call destroys it while it runs.
  void fire_timer() {
    if (!timers_.empty()) timers_.front()->next();
  }

  [[nodiscard]] bool run_until(const std::function<bool()>& holds) {
    return eventually([&] {
      run_posted();
      fire_timer();
      return holds();
    });
  }

  void shut_down() {
    while (!timers_.empty()) timers_.front()->next.abandon();
    while (const std::optional<task> next = take_posted()) next->abandon();
  }

  [[nodiscard]] int timers() const { return static_cast<int>(timers_.size()); }

  std::function<void()> before_post;
  std::function<void(const task&)> before_timer;
  duration last_delay{};

 private:
  struct entry final : timer {
    entry(test_loop& owner, task given) : loop(owner), next(std::move(given)) {
      loop.timers_.push_back(this);
    }
    entry(const entry&) = delete;
    entry& operator=(const entry&) = delete;
    ~entry() override { loop.timers_.remove(this); }

    test_loop& loop;
    task next;
  };

  std::optional<task> take_posted() {
    const std::lock_guard lock(mutex_);
    if (posted_.empty()) return std::nullopt;
    std::optional<task> first(std::move(posted_.front()));
    posted_.pop_front();
    return first;
  }

  std::mutex mutex_;
  std::list<task> posted_;
  // No lock, so that ThreadSanitizer sees any use off the loop's thread.
  std::list<entry*> timers_;
};

}  // namespace seawall::test
