// How a call learns that its execution context is being destroyed.
#pragma once

#include <mutex>
#include <optional>
#include <utility>

#include "seawall/adapters/asio/library.hpp"
#include "seawall/detail/list.hpp"

namespace seawall::detail::inline SEAWALL_DETAIL_ASIO {

/// The calls in flight on one context. Its handlers alone would not find them all: a call that waits on a
/// manual clock, or for a permit that another thread is handing over, has none.
class shutdown_service final : public net::execution_context::service {
 public:
  struct client : list_node {
    virtual void shut_down() noexcept = 0;

   protected:
    ~client() = default;
  };

  static inline net::execution_context::id id;

  /// Services shut down from the youngest to the oldest. Calls must stop posting before the strands' service
  /// empties their queues, which it does without regard for other threads, so a strand is made first.
  explicit shutdown_service(net::execution_context& owner) : service(owner) {
    const net::strand<context_name> first(context_name{&owner});
  }

  void add(client& call) noexcept {
    const std::lock_guard lock(mutex_);
    calls_.push_back(call);
  }

  void remove(client& call) noexcept {
    const std::lock_guard lock(mutex_);
    if (call.linked()) calls_.erase(call);
  }

 private:
  /// As much of an executor as making a strand takes. Nothing is ever given to it to run.
  struct context_name {
    net::execution_context* owner;

    [[nodiscard]] net::execution_context& query(net::execution::context_t /*tag*/) const noexcept {
      return *owner;
    }

    template <class Work>
    void execute(Work /*work*/) const {}

    bool operator==(const context_name&) const noexcept = default;
  };

  void shutdown() override {
    while (client* const call = take()) call->shut_down();
  }

  client* take() noexcept {
    const std::lock_guard lock(mutex_);
    return calls_.empty() ? nullptr : &calls_.pop_front();
  }

  std::mutex mutex_;
  intrusive_list<client> calls_;
};

/// A handler that knows when it is destroyed without being run. `Action` has `operator()` and `dropped`.
template <class Action>
class accounted_handler {
 public:
  explicit accounted_handler(Action action) noexcept : action_(std::move(action)) {}
  accounted_handler(accounted_handler&& other) noexcept
      : action_(std::exchange(other.action_, std::nullopt)) {}
  accounted_handler(const accounted_handler&) = delete;
  accounted_handler& operator=(const accounted_handler&) = delete;

  ~accounted_handler() {
    if (action_) action_->dropped();
  }

  template <class... Args>
  void operator()(Args&&... args) {
    (*std::exchange(action_, std::nullopt))(std::forward<Args>(args)...);
  }

 private:
  std::optional<Action> action_;
};

}  // namespace seawall::detail::inline SEAWALL_DETAIL_ASIO
