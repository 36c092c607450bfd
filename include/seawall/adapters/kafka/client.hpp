// What producers and consumers have in common: how one is made, and where its complaints go.
#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "seawall/adapters/kafka/library.hpp"
#include "seawall/detail/function.hpp"
#include "seawall/detail/list.hpp"

namespace seawall::detail::kafka {

/// librdkafka logs on its own threads and under its own locks, so the user hears of it later. Thread-safe.
class problems : pinned {
 public:
  explicit problems(shared_function<void(std::string_view)> listener) : listener_(std::move(listener)) {}

  void add(std::string text) {
    if (!listener_) return;
    const std::lock_guard lock(mutex_);
    if (untold_.size() == max_untold) untold_.pop_front();
    untold_.push_back(std::move(text));
  }

  void tell() {
    if (!listener_) return;
    std::unique_lock lock(mutex_);
    if (untold_.empty()) return;
    const std::deque<std::string> texts = std::exchange(untold_, {});
    lock.unlock();
    for (const std::string& text : texts) ignoring_exceptions([&] { listener_(text); });
  }

 private:
  static constexpr std::size_t max_untold = 1000;

  const shared_function<void(std::string_view)> listener_;
  std::mutex mutex_;
  std::deque<std::string> untold_;
};

/// Must outlive the handle that it opens, whose callbacks are given its address.
class client : pinned {
 public:
  explicit client(problems& heard) noexcept : heard_(heard) {}

  [[nodiscard]] owned<rd_kafka_t> open(rd_kafka_type_t type, owned<rd_kafka_conf_t> conf) {
    rd_kafka_conf_set_opaque(conf.get(), this);
    rd_kafka_conf_set_log_cb(conf.get(), on_log);
    rd_kafka_conf_set_error_cb(conf.get(), on_error);
    std::array<char, 512> why{};
    owned<rd_kafka_t> handle(rd_kafka_new(type, conf.get(), why.data(), why.size()));
    if (!handle)
      raise(std::invalid_argument(std::string("seawall: the Kafka settings are refused: ") + why.data()));
    static_cast<void>(conf.release());  // it is the handle's now
    return handle;
  }

  void report(std::string text) const { heard_.add(std::move(text)); }

  /// For an error that says only "timed out": the last trouble with a connection, if there was any.
  [[nodiscard]] std::string explain(std::string text) const {
    const std::lock_guard lock(mutex_);
    return last_error_.empty() ? std::move(text) : text + "; the last error was: " + last_error_;
  }

 private:
  static void on_log(const rd_kafka_t* handle, int /*level*/, const char* facility,
                     const char* text) noexcept {
    // One list of settings serves both kinds of client, and each warns of the other's.
    const std::string_view line = text;
    if (std::string_view(facility) == "CONFWARN" && line.find("will be ignored") != std::string_view::npos)
      return;
    if (auto* const self = static_cast<client*>(rd_kafka_opaque(handle))) self->report(text);
  }

  static void on_error(rd_kafka_t* /*handle*/, int code, const char* text, void* opaque) noexcept {
    auto& self = *static_cast<client*>(opaque);
    self.report(text);
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;  // it follows the error that says why
    const std::lock_guard lock(self.mutex_);
    self.last_error_ = text;
  }

  problems& heard_;
  mutable std::mutex mutex_;
  std::string last_error_;
};

}  // namespace seawall::detail::kafka
