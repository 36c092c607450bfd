// The members of a `kafka_queue`, and how they read its dead letters.
#pragma once

#include <chrono>
#include <optional>
#include <utility>

#include "seawall/adapters/kafka.hpp"
#include "seawall/adapters/kafka/worker.hpp"

namespace seawall {
namespace detail::kafka {

/// Reads a topic from its start to its end, one partition after another. It joins no group and commits
/// nothing.
class scan : client {
 public:
  scan(const settings& chosen, problems& heard, const std::string& topic)
      : client(heard),
        timeout_ms_(chosen.timeout_ms()),
        handle_(open(RD_KAFKA_CONSUMER,
                     chosen.copy({{"enable.partition.eof", "true"}, {"fetch.wait.max.ms", "10"}}))),
        reading_{topic, -1},
        partitions_(count_partitions()) {}

  /// Nothing at the end. Throws `store_error` if the brokers do not answer in time.
  [[nodiscard]] std::optional<arrival> next(wall_time now) {
    const time_point limit = std::chrono::steady_clock::now() + std::chrono::milliseconds(timeout_ms_);
    while (!at_end_ || start_next_partition()) {
      const owned<rd_kafka_message_t> fetched(rd_kafka_consumer_poll(handle_.get(), 100));
      if (!fetched) {
        if (std::chrono::steady_clock::now() >= limit) check(RD_KAFKA_RESP_ERR__TIMED_OUT);
        continue;
      }
      at_end_ = fetched->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
      if (at_end_) continue;
      check(fetched->err);
      return arrival(*fetched, reading_, now);
    }
    return std::nullopt;
  }

 private:
  void check(rd_kafka_resp_err_t code) const {
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    rd_kafka_poll(handle_.get(), 0);
    raise(store_error(store_code(code), explain(describe("cannot read " + reading_.topic, code))));
  }

  [[nodiscard]] int count_partitions() const {
    const owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(handle_.get(), reading_.topic.c_str(), nullptr));
    if (!topic) check(rd_kafka_last_error());
    const rd_kafka_metadata_t* answer = nullptr;
    check(rd_kafka_metadata(handle_.get(), 0, topic.get(), &answer, timeout_ms_));
    const owned<const rd_kafka_metadata_t> metadata(answer);
    check(metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC);
    return metadata->topics->partition_cnt;
  }

  bool start_next_partition() {
    if (reading_.number + 1 >= partitions_) return false;
    ++reading_.number;
    check(rd_kafka_assign(handle_.get(), partition_list(reading_, RD_KAFKA_OFFSET_BEGINNING).get()));
    at_end_ = false;
    return true;
  }

  int timeout_ms_;
  owned<rd_kafka_t> handle_;
  partition reading_;
  int partitions_;
  bool at_end_ = true;
};

}  // namespace detail::kafka

SEAWALL_COLD_SOURCE kafka_queue::kafka_queue(const kafka_options& options) {
  detail::check_not_null("kafka.clock", options.clock != nullptr);
  state_.reset(new detail::kafka::queue_state(options), [host = host_](detail::kafka::queue_state* made) {
    if (host == detail::process_id()) delete made;  // a forked child would wait for threads that it lacks
  });
}

SEAWALL_SOURCE std::vector<std::string> kafka_queue::topics() const {
  return state_->topics.all();
}

SEAWALL_SOURCE kafka_queue kafka_queue::within(wait_limit limit) const {
  kafka_queue limited = *this;
  limited.limit_ = {std::move(limit), state_->time};
  return limited;
}

SEAWALL_SOURCE void kafka_queue::enqueue_all(std::span<const message> batch) const {
  const auto state = own_state();  // `on_problem` may assign to this queue
  detail::check_batch(batch, state->max_payload_bytes);
  const std::optional<store_error> failure =
      state->out.write_all(state->topics.first(), batch, state->time->wall_now(), limit_);
  state->heard.flush();
  if (failure) detail::raise(*failure);
}

SEAWALL_SOURCE void kafka_queue::deliver(const detail::delivery_function& handler,
                                         const std::stop_token& stop) const {
  const auto state = own_state();  // the handler may assign to this queue
  for (detail::kafka::worker worker(*state); !stop.stop_requested();) {
    const message* const due = worker.next();
    if (due == nullptr) continue;
    detail::delivery_result result = handler(*due);
    // Otherwise the record stays where it is, for the next worker.
    if (result.attempted || !stop.stop_requested()) worker.record(std::move(result));
  }
  state->heard.flush();
}

SEAWALL_SOURCE std::vector<dead_letter> kafka_queue::dead_letters(int limit, int skip) const {
  detail::check_dead_letter_page(limit, skip);
  const auto state = own_state();
  std::vector<dead_letter> letters;
  detail::kafka::scan topic(state->chosen, state->heard, state->topics.dead());
  while (std::cmp_less(letters.size(), limit)) {
    std::optional<detail::kafka::arrival> found = topic.next(state->time->wall_now());
    if (!found) break;
    if (skip > 0) {
      --skip;
    } else {
      letters.push_back(std::move(found->contents.letter));
    }
  }
  state->heard.flush();
  return letters;
}

SEAWALL_SOURCE std::shared_ptr<detail::kafka::queue_state> kafka_queue::own_state() const {
  if (host_ != detail::process_id()) {
    detail::raise(
        store_error(store_errc::failed, "this queue was made before a fork; make another in the child"));
  }
  return state_;
}

}  // namespace seawall
