// Writes records. Only a delivery report proves a write, so each gives a future of its own. Thread-safe.
#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "seawall/adapters/kafka/client.hpp"
#include "seawall/adapters/kafka/record.hpp"
#include "seawall/adapters/kafka/settings.hpp"

namespace seawall::detail::kafka {

struct write_report {
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;

  /// False only if the record is known not to be in the log. "Timed out" does not say.
  bool maybe_written = false;
};

class producer : public client {
 public:
  producer(const settings& chosen, problems& heard)
      : client(heard),
        handle_(open(RD_KAFKA_PRODUCER, with_reports(chosen.copy()))),
        events_(rd_kafka_queue_get_main(handle_.get())),
        listener_([this](const std::stop_token& stop) {
          while (!stop.stop_requested()) rd_kafka_poll(handle_.get(), 1000);
        }) {}

  /// What is still unreported is reported as failed.
  ~producer() {
    listener_.request_stop();
    rd_kafka_queue_yield(events_.get());
    listener_.join();
    rd_kafka_purge(handle_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_flush(handle_.get(), 1000);
  }

  /// An idempotent producer stops for good when it and a broker disagree on what has been written.
  [[nodiscard]] bool is_broken() const noexcept {
    return rd_kafka_fatal_error(handle_.get(), nullptr, 0) != 0;
  }

  [[nodiscard]] std::future<write_report> send(const std::string& topic, const record& given) {
    auto promise = std::make_unique<std::promise<write_report>>();
    std::future<write_report> report = promise->get_future();

    std::vector<rd_kafka_vu_t> fields;
    const auto add = [&](rd_kafka_vtype_t type) -> auto& {
      fields.emplace_back().vtype = type;
      return fields.back().u;
    };
    const auto add_bytes = [&](rd_kafka_vtype_t type, const bytes& part) {
      if (part) add(type).mem = {const_cast<char*>(part->data()), part->size()};
    };
    add(RD_KAFKA_VTYPE_TOPIC).cstr = topic.c_str();
    add(RD_KAFKA_VTYPE_MSGFLAGS).i = RD_KAFKA_MSG_F_COPY;
    add(RD_KAFKA_VTYPE_OPAQUE).ptr = promise.get();
    add_bytes(RD_KAFKA_VTYPE_KEY, given.key);
    add_bytes(RD_KAFKA_VTYPE_VALUE, given.value);
    // As one list: given one by one, 2.0 frees them twice when it refuses the topic.
    owned<rd_kafka_headers_t> headers(rd_kafka_headers_new(given.headers.size()));
    for (const auto& [name, value] : given.headers) {
      rd_kafka_header_add(headers.get(), name.c_str(), -1, value ? value->data() : nullptr,
                          value ? static_cast<ssize_t>(value->size()) : 0);
    }
    add(RD_KAFKA_VTYPE_HEADERS).headers = headers.get();

    if (const rd_kafka_resp_err_t error =
            code_of(rd_kafka_produceva(handle_.get(), fields.data(), fields.size()))) {
      promise->set_value({error});
    } else {
      static_cast<void>(promise.release());  // to `on_report`
      static_cast<void>(headers.release());  // to librdkafka
    }
    return report;
  }

 private:
  static owned<rd_kafka_conf_t> with_reports(owned<rd_kafka_conf_t> conf) noexcept {
    rd_kafka_conf_set_dr_msg_cb(conf.get(), on_report);
    return conf;
  }

  static void on_report(rd_kafka_t* /*handle*/, const rd_kafka_message_t* sent, void* /*opaque*/) noexcept {
    const std::unique_ptr<std::promise<write_report>> promise(
        static_cast<std::promise<write_report>*>(sent->_private));
    promise->set_value({sent->err, rd_kafka_message_status(sent) != RD_KAFKA_MSG_STATUS_NOT_PERSISTED});
  }

  owned<rd_kafka_t> handle_;
  owned<rd_kafka_queue_t> events_;
  std::jthread listener_;
};

/// Keeps a producer that works.
class writer : pinned {
 public:
  writer(const settings& chosen, problems& heard)
      : settings_(chosen), heard_(heard), producer_(std::make_shared<producer>(chosen, heard)) {}

  [[nodiscard]] std::shared_ptr<producer> current() {
    std::shared_ptr<producer> broken;  // destroyed after the lock is released
    const std::lock_guard lock(mutex_);
    if (producer_->is_broken())
      broken = std::exchange(producer_, std::make_shared<producer>(settings_, heard_));
    return producer_;
  }

 private:
  const settings& settings_;
  problems& heard_;
  std::mutex mutex_;
  std::shared_ptr<producer> producer_;
};

}  // namespace seawall::detail::kafka
