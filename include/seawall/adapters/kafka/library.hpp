// Owners for librdkafka's objects, and its errors as ours. One object left undestroyed hangs its client's
// shutdown.
#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "seawall/detail/exceptions.hpp"
#include "seawall/durable/store_error.hpp"

namespace seawall::detail::kafka {

/// Of a line in librdkafka's log, as in syslog.
inline constexpr int debug_level = 7;

struct destroy {
  void operator()(rd_kafka_t* client) const noexcept { rd_kafka_destroy(client); }
  void operator()(rd_kafka_conf_t* conf) const noexcept { rd_kafka_conf_destroy(conf); }
  void operator()(rd_kafka_error_t* error) const noexcept { rd_kafka_error_destroy(error); }
  void operator()(rd_kafka_headers_t* headers) const noexcept { rd_kafka_headers_destroy(headers); }
  void operator()(rd_kafka_message_t* fetched) const noexcept { rd_kafka_message_destroy(fetched); }
  void operator()(rd_kafka_queue_t* queue) const noexcept { rd_kafka_queue_destroy(queue); }
  void operator()(rd_kafka_topic_t* topic) const noexcept { rd_kafka_topic_destroy(topic); }
  void operator()(const rd_kafka_metadata_t* metadata) const noexcept { rd_kafka_metadata_destroy(metadata); }
  void operator()(rd_kafka_topic_partition_list_t* list) const noexcept {
    rd_kafka_topic_partition_list_destroy(list);
  }
};

template <class T>
using owned = std::unique_ptr<T, destroy>;

struct partition {
  std::string topic;
  std::int32_t number = 0;

  friend bool operator<(const partition& a, const partition& b) noexcept {
    return a.number != b.number ? a.number < b.number : a.topic < b.topic;
  }

  /// Names a record: "alerts/3/1042".
  [[nodiscard]] std::string at(std::int64_t offset) const {
    return topic + '/' + std::to_string(number) + '/' + std::to_string(offset);
  }
};

class partition_list {
 public:
  partition_list() = default;
  partition_list(const partition& only, std::int64_t offset) { add(only, offset); }

  void add(const partition& which, std::int64_t offset = RD_KAFKA_OFFSET_INVALID) {
    rd_kafka_topic_partition_list_add(list_.get(), which.topic.c_str(), which.number)->offset = offset;
  }

  [[nodiscard]] rd_kafka_topic_partition_list_t* get() const noexcept { return list_.get(); }
  [[nodiscard]] bool empty() const noexcept { return list_->cnt == 0; }

 private:
  owned<rd_kafka_topic_partition_list_t> list_{rd_kafka_topic_partition_list_new(1)};
};

inline store_errc store_code(rd_kafka_resp_err_t code) noexcept {
  switch (code) {
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND: return store_errc::unavailable;
    case RD_KAFKA_RESP_ERR__QUEUE_FULL: return store_errc::busy;
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE: return store_errc::full;
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR: return store_errc::io_error;
    default: return store_errc::failed;
  }
}

inline std::string describe(std::string_view doing, rd_kafka_resp_err_t code) {
  return std::string(doing) + ": " + rd_kafka_err2str(code);
}

inline void require(rd_kafka_resp_err_t code, std::string_view doing) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) raise(store_error(store_code(code), describe(doing, code)));
}

/// Takes ownership of `error`, which may be null.
inline rd_kafka_resp_err_t code_of(rd_kafka_error_t* error) noexcept {
  const owned<rd_kafka_error_t> taken(error);
  return rd_kafka_error_code(error);
}

}  // namespace seawall::detail::kafka
