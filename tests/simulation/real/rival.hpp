// Another caller at a bulkhead, who holds a permit or a place in the queue between two timers.
//
// On one thread, no call through the public interface could give up a permit while a later call is blocked
// waiting for it. So a rival deals with the bulkhead as a driver does.
#pragma once

#include "seawall/seawall.hpp"

namespace simulation::real {

class rival final : seawall::detail::waiter {
 public:
  explicit rival(const seawall::bulkhead& target) : gate_(seawall::detail::policy_access::state(target)) {}

  [[nodiscard]] bool holds_permit() const { return holds_; }

  void arrive(const seawall::context& ctx) {
    holds_ = static_cast<bool>(gate_->acquire(ctx));
    if (holds_ || gate_->max_wait() == seawall::duration::zero()) return;
    const seawall::detail::queueing entry = gate_->enqueue(*this);
    holds_ = entry == seawall::detail::queueing::admitted;
    waited_ = entry == seawall::detail::queueing::queued;
  }

  void leave(const seawall::context& ctx) {
    if (holds_) {
      gate_->complete({}, seawall::verdict::success(), ctx);
    } else if (waited_) {
      gate_->withdraw(*this);
    }
  }

 private:
  void granted() noexcept override { holds_ = true; }

  seawall::detail::shared<seawall::detail::state_of<seawall::bulkhead>> gate_;
  bool holds_ = false;
  bool waited_ = false;
};

}  // namespace simulation::real
