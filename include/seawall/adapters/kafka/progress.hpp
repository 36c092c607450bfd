// How far a worker has got with one partition. A record is finished when its handler has succeeded, or its
// hand-over to another topic has been acknowledged. Only an unbroken run of finished records may be
// committed.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "seawall/adapters/kafka/writer.hpp"

namespace seawall::detail::kafka {

/// The write of a record to a retry topic or the dead-letter topic. It is repeated until it is acknowledged.
class forwarding {
 public:
  forwarding(writer& out, std::string topic, record moved)
      : out_(&out), topic_(std::move(topic)), record_(std::move(moved)) {
    send();
  }

  /// True once it is acknowledged, after which it must not be asked again.
  [[nodiscard]] bool advance(time_point wait_until, const client& reporter) {
    if (!report_.valid()) {
      if (std::chrono::steady_clock::now() < again_at_) return false;
      send();
    }
    if (report_.wait_until(wait_until) != std::future_status::ready) return false;
    const rd_kafka_resp_err_t error = report_.get().error;
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return true;
    if (out_->shrink_batches(*sender_, error, record_.size())) return false;
    reporter.report("holding a message: " + sender_->describe_failure(topic_, error, sent_at_));
    pause_ = std::clamp<duration>(2 * pause_, std::chrono::milliseconds(100), std::chrono::seconds(5));
    again_at_ = std::chrono::steady_clock::now() + pause_;
    return false;
  }

  [[nodiscard]] bool has_failed() const noexcept { return pause_ != duration::zero(); }

 private:
  void send() {
    sender_ = out_->current();
    sent_at_ = std::chrono::steady_clock::now();
    report_ = sender_->send(topic_, record_);
  }

  writer* out_;
  std::string topic_;
  record record_;
  std::shared_ptr<producer> sender_;  ///< kept, as it may be replaced while it still works
  time_point sent_at_;
  std::future<write_report> report_;
  duration pause_{};
  time_point again_at_;
};

class progress {
 public:
  /// Bounds both the memory of hand-overs and what a crash repeats.
  static constexpr std::size_t max_uncommitted = 100;

  /// The partition is paused, and goes on from `offset`, no sooner than either time.
  struct bookmark {
    std::int64_t offset;
    wall_time due = wall_time::min();
    time_point ask_again_at{};

    [[nodiscard]] bool is_over(wall_time now) const noexcept {
      return now >= due && std::chrono::steady_clock::now() >= ask_again_at;
    }
  };

  std::optional<bookmark> paused;

  void take(std::int64_t offset, std::optional<forwarding> moving) {
    uncommitted_.push_back({offset, std::move(moving)});
  }

  /// Collects delivery reports, and repeats the writes that failed.
  void advance(time_point wait_until, const client& reporter) {
    for (taken& each : uncommitted_) {
      if (each.moving && each.moving->advance(wait_until, reporter)) each.moving.reset();
    }
  }

  /// The offset after the finished records. Nothing if that is committed already.
  [[nodiscard]] std::optional<std::int64_t> to_commit() const noexcept {
    std::optional<std::int64_t> next;
    for (const taken& each : uncommitted_) {
      if (each.moving) break;
      next = each.offset + 1;
    }
    return next;
  }

  void committed(std::int64_t next) {
    while (!uncommitted_.empty() && uncommitted_.front().offset < next) uncommitted_.pop_front();
  }

  [[nodiscard]] bool is_idle() const noexcept { return uncommitted_.empty(); }
  [[nodiscard]] bool is_full() const noexcept { return uncommitted_.size() >= max_uncommitted; }

  /// Whatever were handled now could not be committed.
  [[nodiscard]] bool is_stuck() const noexcept {
    return std::ranges::any_of(uncommitted_,
                               [](const taken& each) { return each.moving && each.moving->has_failed(); });
  }

 private:
  struct taken {
    std::int64_t offset;
    std::optional<forwarding> moving;
  };

  std::deque<taken> uncommitted_;
};

}  // namespace seawall::detail::kafka
