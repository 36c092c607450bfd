// Who may have a worker: a bulkhead with a permit for each, which a shutdown closes. Thread-safe.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "seawall/core/context.hpp"
#include "seawall/core/parker.hpp"
#include "seawall/policies/bulkhead/bulkhead.hpp"
#include "seawall/process/messages.hpp"

namespace seawall::detail {

class process_entrance : pinned {
 public:
  /// One call's stay, from before it queues. It gives back whatever it holds, however the call ends.
  class visit final : waiter {
   public:
    visit(process_entrance& entrance, const context& ctx) noexcept : entrance_(entrance), ctx_(ctx) {}

    ~visit() {
      leave_queue();
      if (has_permit_) permits().complete({}, verdict::ignored(), ctx_);
      if (!counted_) return;
      const std::lock_guard lock(entrance_.mutex_);
      if (--entrance_.visits_ == 0 && entrance_.closed_) entrance_.emptied_.notify_all();
    }

    /// The reason, if the call gets no permit.
    std::optional<errc> enter() {
      if (const std::lock_guard lock(entrance_.mutex_); !entrance_.closed_) {
        ++entrance_.visits_;
        counted_ = true;
      }
      if (!counted_) return errc::shut_down;
      has_permit_ = static_cast<bool>(permits().acquire(ctx_));
      if (!has_permit_ && permits().max_wait() != duration::zero()) queue();
      if (!has_permit_) return errc::bulkhead_full;
      return std::nullopt;
    }

   private:
    [[nodiscard]] bulkhead_rule& permits() const noexcept { return entrance_.permits_; }

    void granted() noexcept override { sleeper_->complete(); }

    void queue() {
      sleeper_.emplace();
      const queueing entry = permits().enqueue(*this);
      has_permit_ = entry == queueing::admitted;
      in_queue_ = entry == queueing::queued;
      if (!in_queue_) return;
      const time_point limit = smaller(after(ctx_.now(), permits().max_wait()), ctx_.deadline());
      const auto wake = ctx_.on_cancel([&] { sleeper_->interrupt(); });
      scope_of(ctx_).env.time.wait(*sleeper_, limit, waiting_for::work);
      leave_queue();
    }

    void leave_queue() noexcept {
      if (!std::exchange(in_queue_, false) || permits().withdraw(*this)) return;
      sleeper_->park_until_completed();
      has_permit_ = true;
    }

    process_entrance& entrance_;
    const context& ctx_;
    std::optional<parker> sleeper_;
    bool counted_ = false;
    bool in_queue_ = false;
    bool has_permit_ = false;
  };

  explicit process_entrance(const process_pool_options& options)
      : permits_({options.workers, options.max_queued, options.max_wait}) {}

  /// Returns when the calls that came before have left.
  void close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    emptied_.wait(lock, [&] { return visits_ == 0; });
  }

  [[nodiscard]] bulkhead_snapshot snapshot() const noexcept { return permits_.snapshot(); }

 private:
  bulkhead_rule permits_;
  std::mutex mutex_;
  std::condition_variable emptied_;
  int visits_ = 0;
  bool closed_ = false;
};

}  // namespace seawall::detail
