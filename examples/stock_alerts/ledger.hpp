// What the service has promised, and what the receivers have got. Thread-safe.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "alerts.hpp"

namespace stock_alerts {

enum class channel { mail, sms };

struct receipt {
  channel by;
  std::string text;
};

/// The first four add up to `accepted`.
struct tally {
  int delivered = 0;
  int superseded = 0;  ///< never received, but a newer alert on its subject was
  int dead = 0;
  int lost = 0;
  int accepted = 0;
  int duplicated = 0;  ///< copies after the first
  int by_sms = 0;      ///< of those delivered
};

class ledger {
 public:
  void accept(const std::string& id) {
    const std::lock_guard lock(mutex_);
    accepted_.insert(id);
  }

  /// A receiver calls this before it answers the sender.
  void receive(const std::string& id, const receipt& got) {
    std::unique_lock lock(mutex_);
    received_[id].push_back(got);
    if (until_stall_ == 0 || --until_stall_ > 0) return;
    stalled_ = id;
    released_.wait(lock, [&] { return stalled_.empty(); });
  }

  /// The `count`th alert from now is received, but its sender is not told until `release`.
  void stall_after(int count) {
    const std::lock_guard lock(mutex_);
    until_stall_ = count;
  }

  /// Empty until one is.
  [[nodiscard]] std::string stalled() const {
    const std::lock_guard lock(mutex_);
    return stalled_;
  }

  void release() {
    const std::lock_guard lock(mutex_);
    until_stall_ = 0;
    stalled_.clear();
    released_.notify_all();
  }

  [[nodiscard]] bool has_accepted(const std::string& id) const {
    const std::lock_guard lock(mutex_);
    return accepted_.contains(id);
  }

  [[nodiscard]] std::vector<receipt> receipts(const std::string& id) const {
    const std::lock_guard lock(mutex_);
    return received_.contains(id) ? received_.at(id) : std::vector<receipt>();
  }

  [[nodiscard]] tally count(const std::set<std::string>& dead) const {
    const std::lock_guard lock(mutex_);
    std::map<std::string, int> newest;
    for (const auto& [id, copies] : received_) {
      int& tick = newest[subject_of(id)];
      tick = std::max(tick, tick_of(id));
    }
    tally sum;
    for (const std::string& id : accepted_) {
      ++sum.accepted;
      if (const auto found = received_.find(id); found != received_.end()) {
        ++sum.delivered;
        sum.duplicated += static_cast<int>(found->second.size()) - 1;
        sum.by_sms += found->second.front().by == channel::sms ? 1 : 0;
      } else if (dead.contains(id)) {
        ++sum.dead;
      } else {
        ++(tick_of(id) < newest[subject_of(id)] ? sum.superseded : sum.lost);
      }
    }
    return sum;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable released_;
  std::set<std::string> accepted_;
  std::map<std::string, std::vector<receipt>> received_;
  int until_stall_ = 0;
  std::string stalled_;
};

}  // namespace stock_alerts
