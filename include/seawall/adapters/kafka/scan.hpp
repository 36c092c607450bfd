// Reads a topic from its start to its end, one partition after another. It joins no group and commits
// nothing.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "seawall/adapters/kafka/client.hpp"
#include "seawall/adapters/kafka/record.hpp"
#include "seawall/adapters/kafka/settings.hpp"

namespace seawall::detail::kafka {

class scan : client {
 public:
  scan(const settings& chosen, problems& heard, const std::string& topic)
      : client(heard),
        timeout_ms_(chosen.timeout_ms()),
        handle_(open(RD_KAFKA_CONSUMER, with_ends(chosen.copy()))),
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
  static owned<rd_kafka_conf_t> with_ends(owned<rd_kafka_conf_t> conf) noexcept {
    rd_kafka_conf_set(conf.get(), "enable.partition.eof", "true", nullptr, 0);
    rd_kafka_conf_set(conf.get(), "fetch.wait.max.ms", "10", nullptr, 0);
    return conf;
  }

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

}  // namespace seawall::detail::kafka
