// One member of a consumer group: its partitions, their commits and their pauses. For one thread.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "seawall/adapters/kafka/progress.hpp"

namespace seawall::detail::kafka {

/// Gives each topic's fetched records a queue of their own, and takes from the queues in turn. In
/// librdkafka's one queue, a retry would wait behind up to 100,000 new records. For one thread. The consumer
/// must outlive it.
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

class member : public client {
 public:
  member(const settings& chosen, problems& heard, std::span<const std::string> topics)
      : client(heard),
        handle_(open(RD_KAFKA_CONSUMER, with_callbacks(chosen.copy()))),
        records_(handle_.get(), topics) {
    partition_list wanted;
    for (const std::string& topic : topics) wanted.add({topic, RD_KAFKA_PARTITION_UA});
    require(rd_kafka_subscribe(handle_.get(), wanted.get()), "cannot subscribe");
  }

  /// Closing revokes the partitions, which commits what is finished.
  ~member() {
    rd_kafka_consumer_close(handle_.get());
    rd_kafka_poll(handle_.get(), 0);
    partitions_.clear();
  }

  /// The next record, or null. Partitions come and go only in here. Throws if the consumer cannot go on.
  [[nodiscard]] owned<rd_kafka_message_t> poll() {
    const bool idle =
        std::ranges::all_of(partitions_, [](const auto& each) { return each.second.is_idle(); });
    // The consumer's own queue brings rebalances and errors, and polling it keeps the group.
    owned<rd_kafka_message_t> fetched(rd_kafka_consumer_poll(handle_.get(), 0));
    if (!fetched) fetched = records_.take(std::chrono::milliseconds(idle ? 50 : 5));
    std::array<char, 512> why{};
    if (rd_kafka_fatal_error(handle_.get(), why.data(), why.size()) != 0) {
      raise(store_error(store_errc::failed, std::string("the Kafka consumer has stopped: ") + why.data()));
    }
    if (!fetched || fetched->err == RD_KAFKA_RESP_ERR_NO_ERROR) return fetched;
    if (fetched->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) report(rd_kafka_message_errstr(fetched.get()));
    return nullptr;
  }

  /// Null if a record from there is to be dropped, because it will be fetched again.
  [[nodiscard]] progress* reading(const partition& from) {
    const auto found = partitions_.find(from);
    return found == partitions_.end() || found->second.paused ? nullptr : &found->second;
  }

  /// Moves hand-overs and commits along, without waiting.
  void advance() {
    rd_kafka_poll(handle_.get(), 0);
    for (auto& [which, state] : partitions_) state.advance({}, *this);
    if (commits_in_flight_ == 0 && std::chrono::steady_clock::now() >= commit_again_at_) commit();
  }

  /// Whether a partition can take another record. An acknowledgement that is on its way gets a moment to
  /// come, since a pause throws away all that has been fetched.
  [[nodiscard]] bool find_room(progress& state) {
    const time_point limit = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    while (state.is_full() && !state.is_stuck() && std::chrono::steady_clock::now() < limit) {
      if (!state.to_commit()) state.advance(limit, *this);
      advance();
      if (state.is_full()) rd_kafka_poll(handle_.get(), 1);
    }
    return !state.is_full() && !state.is_stuck();
  }

  /// Puts back the record that was just polled. No other may be paused: only here is the place known.
  void pause(const partition& which, progress::bookmark at) {
    partitions_.at(which).paused = at;
    rd_kafka_pause_partitions(handle_.get(), partition_list(which, at.offset).get());
  }

  void resume_due(wall_time now) {
    for (auto& [which, state] : partitions_) {
      if (!state.paused || !state.paused->is_over(now) || state.is_full() || state.is_stuck()) continue;
      // Resuming goes on after the record that was put back, so it takes a seek, which also wakes the
      // fetcher. The seek is local. In 2.0 a finite timeout for it is read as microseconds.
      const partition_list place(which, state.paused->offset);
      rd_kafka_resume_partitions(handle_.get(), place.get());
      const std::string doing = "cannot go back to " + which.at(state.paused->offset);
      require(code_of(rd_kafka_seek_partitions(handle_.get(), place.get(), -1)), doing);
      require(place.get()->elems[0].err, doing);
      state.paused.reset();
    }
  }

 private:
  using list = rd_kafka_topic_partition_list_t;

  static owned<rd_kafka_conf_t> with_callbacks(owned<rd_kafka_conf_t> conf) noexcept {
    rd_kafka_conf_set_rebalance_cb(conf.get(), on_rebalance);
    rd_kafka_conf_set_offset_commit_cb(conf.get(), on_commit);
    return conf;
  }

  static member& self(void* opaque) noexcept { return static_cast<member&>(*static_cast<client*>(opaque)); }

  static std::span<const rd_kafka_topic_partition_t> elements(const list* given) noexcept {
    if (given == nullptr) return {};
    return {given->elems, static_cast<std::size_t>(given->cnt)};
  }

  static void on_rebalance(rd_kafka_t* handle, rd_kafka_resp_err_t what, list* given, void* opaque) noexcept {
    const bool assigned = what == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    member& group = self(opaque);
    group.let_go();
    if (assigned) {
      for (const auto& each : elements(given)) {
        group.partitions_.try_emplace({each.topic, each.partition});
        group.records_.attach(each.topic, each.partition);
      }
    }
    if (const rd_kafka_resp_err_t code = rd_kafka_assign(handle, assigned ? given : nullptr)) {
      group.report(describe("cannot change partitions", code));
    }
  }

  static void on_commit(rd_kafka_t* /*handle*/, rd_kafka_resp_err_t code, list* given,
                        void* opaque) noexcept {
    member& group = self(opaque);
    --group.commits_in_flight_;
    rd_kafka_resp_err_t failure = code;
    for (const auto& each : elements(given)) {
      const auto found = group.partitions_.find({each.topic, each.partition});
      if (each.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        failure = each.err;
      } else if (code == RD_KAFKA_RESP_ERR_NO_ERROR && found != group.partitions_.end()) {
        found->second.committed(each.offset);
      }
    }
    if (failure != RD_KAFKA_RESP_ERR_NO_ERROR) group.commit_failed(failure);
  }

  void commit() {
    partition_list finished;
    for (const auto& [which, state] : partitions_) {
      if (const auto next = state.to_commit()) finished.add(which, *next);
    }
    if (finished.empty()) return;
    if (const rd_kafka_resp_err_t code = rd_kafka_commit(handle_.get(), finished.get(), /*async*/ 1)) {
      commit_failed(code);
    } else {
      ++commits_in_flight_;
    }
  }

  void commit_failed(rd_kafka_resp_err_t code) {
    report(describe("cannot commit", code));
    commit_again_at_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(250);
  }

  /// What is not committed here falls to the partitions' next owners. librdkafka waits for the commit's
  /// answer.
  void let_go() {
    if (partitions_.empty()) return;
    if (rd_kafka_assignment_lost(handle_.get()) == 0) {
      const time_point limit = std::chrono::steady_clock::now() + std::chrono::seconds(1);
      ignoring_exceptions([&] {
        for (auto& [which, state] : partitions_) state.advance(limit, *this);
      });
      commit();
    }
    // A pause outlasts the assignment, and would hold if the partition came back.
    partition_list paused;
    for (const auto& [which, state] : partitions_) {
      if (state.paused) paused.add(which);
    }
    if (!paused.empty()) rd_kafka_resume_partitions(handle_.get(), paused.get());
    partitions_.clear();
  }

  std::map<partition, progress> partitions_;
  int commits_in_flight_ = 0;
  time_point commit_again_at_;
  owned<rd_kafka_t> handle_;  ///< after what its callbacks use when it is destroyed
  topic_queues records_;
};

}  // namespace seawall::detail::kafka
