// Gives each topic's fetched records a queue of their own, and takes from the queues in turn. In librdkafka's
// one queue, a retry would wait behind up to 100,000 new records. For one thread.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "seawall/adapters/kafka/library.hpp"
#include "seawall/detail/list.hpp"

namespace seawall::detail::kafka {

/// The consumer must outlive it.
class topic_queues : pinned {
 public:
  topic_queues(rd_kafka_t* consumer, std::span<const std::string> topics) : consumer_(consumer) {
    for (const std::string& topic : topics) {
      queues_.emplace_back(topic, rd_kafka_queue_new(consumer));
      rd_kafka_queue_cb_event_enable(queues_.back().second.get(), on_arrival, this);
    }
  }

  ~topic_queues() {
    for (const auto& [topic, queue] : queues_) rd_kafka_queue_cb_event_enable(queue.get(), nullptr, nullptr);
  }

  /// Before a partition is assigned.
  void attach(const char* topic, int partition) const noexcept {
    const owned<rd_kafka_queue_t> source(rd_kafka_queue_get_partition(consumer_, topic, partition));
    for (const auto& [name, queue] : queues_) {
      if (source && name == topic) rd_kafka_queue_forward(source.get(), queue.get());
    }
  }

  /// A record or an error, or null if none comes in time.
  [[nodiscard]] owned<rd_kafka_message_t> take(std::chrono::milliseconds patience) {
    if (owned<rd_kafka_message_t> fetched = take_next()) return fetched;
    std::unique_lock lock(mutex_);
    arrived_.wait_for(lock, patience, [&] { return std::exchange(has_news_, false); });
    lock.unlock();
    return take_next();
  }

 private:
  owned<rd_kafka_message_t> take_next() noexcept {
    for (std::size_t tried = 0; tried < queues_.size(); ++tried) {
      owned<rd_kafka_message_t> fetched(rd_kafka_consume_queue(queues_[turn_].second.get(), 0));
      turn_ = (turn_ + 1) % queues_.size();
      if (fetched) return fetched;
    }
    return nullptr;
  }

  /// On a thread of librdkafka's, when an empty queue gets something.
  static void on_arrival(rd_kafka_t* /*handle*/, void* opaque) noexcept {
    auto& self = *static_cast<topic_queues*>(opaque);
    const std::lock_guard lock(self.mutex_);
    self.has_news_ = true;
    self.arrived_.notify_one();
  }

  rd_kafka_t* consumer_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  bool has_news_ = false;
  std::size_t turn_ = 0;
  std::vector<std::pair<std::string, owned<rd_kafka_queue_t>>> queues_;
};

}  // namespace seawall::detail::kafka
