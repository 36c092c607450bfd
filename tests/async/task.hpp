// The least that a user's coroutine library has: a lazy task, and something to wait for.
#pragma once

#include <coroutine>
#include <exception>
#include <list>
#include <optional>
#include <utility>

namespace seawall::test {

template <class T>
struct task_result {
  void return_value(T given) { value.emplace(std::move(given)); }
  T take() { return std::move(*value); }

  std::optional<T> value;
};

template <>
struct task_result<void> {
  void return_void() const {}
  void take() const {}
};

/// Starts when it is awaited, or on `start`. Destroying it destroys the coroutine, wherever that is.
template <class T = void>
class [[nodiscard]] task {
 public:
  struct promise_type : task_result<T> {
    struct hand_back : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) const noexcept {
        return self.promise().caller;
      }
    };

    task get_return_object() { return task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() const noexcept { return {}; }
    hand_back final_suspend() const noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;
  };

  task(task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  task(const task&) = delete;
  task& operator=(const task&) = delete;
  ~task() { destroy(); }

  void start() const { handle_.resume(); }

  void destroy() {
    if (handle_) std::exchange(handle_, nullptr).destroy();
  }

  /// For a task that does not have to wait.
  T run() {
    start();
    if (!handle_.done()) std::terminate();
    return await_resume();
  }

  bool await_ready() const { return false; }

  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) const {
    handle_.promise().caller = caller;
    return handle_;
  }

  T await_resume() {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return handle_.promise().take();
  }

 private:
  explicit task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

/// Coroutines wait here in line. One that is destroyed leaves the line.
class turnstile {
 public:
  class turn : public std::suspend_always {
   public:
    explicit turn(turnstile& place) : place_(place) {}
    turn(const turn&) = delete;
    turn& operator=(const turn&) = delete;
    ~turn() { place_.line_.remove(waiter_); }

    void await_suspend(std::coroutine_handle<> waiter) { place_.line_.push_back(waiter_ = waiter); }

   private:
    turnstile& place_;
    std::coroutine_handle<> waiter_;
  };

  turn wait() { return turn(*this); }
  void let_one_through() { std::coroutine_handle<>(line_.front()).resume(); }
  [[nodiscard]] int waiting() const { return static_cast<int>(line_.size()); }

 private:
  std::list<std::coroutine_handle<>> line_;
};

}  // namespace seawall::test
