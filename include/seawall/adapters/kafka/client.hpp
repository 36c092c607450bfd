// What producers and consumers have in common: how one is made, and where its complaints go.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <deque>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "seawall/adapters/kafka/library.hpp"
#include "seawall/core/time.hpp"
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
    if (pending_.size() == max_pending) pending_.pop_front();
    pending_.push_back(std::move(text));
  }

  void flush() {
    if (!listener_) return;
    std::unique_lock lock(mutex_);
    if (pending_.empty()) return;
    const std::deque<std::string> texts = std::exchange(pending_, {});
    lock.unlock();
    for (const std::string& text : texts) ignoring_exceptions([&] { listener_(text); });
  }

 private:
  static constexpr std::size_t max_pending = 1000;

  const shared_function<void(std::string_view)> listener_;
  std::mutex mutex_;
  std::deque<std::string> pending_;
};

/// Must outlive the handle that it opens, whose callbacks are given its address.
class client : pinned {
 public:
  explicit client(problems& heard, int log_level = debug_level) noexcept
      : heard_(heard), log_level_(log_level) {}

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

 protected:
  /// What a broker last said against a write to `topic`. Empty if that was before `since`.
  [[nodiscard]] std::string objection(const std::string& topic, time_point since) const {
    const std::lock_guard lock(mutex_);
    const auto found = objections_.find(topic);
    return found != objections_.end() && found->second.heard_at >= since ? found->second.text : std::string();
  }

 private:
  struct dated_text {
    std::string text;
    time_point heard_at;
  };

  static void on_log(const rd_kafka_t* handle, int level, const char* facility, const char* text) noexcept {
    auto* const self = static_cast<client*>(rd_kafka_opaque(handle));
    if (self == nullptr) return;
    const std::string_view line = text;
    const std::string_view kind = facility;
    if (kind == "MSGSET") self->note_objection(line);
    // One list of settings serves both kinds of client, and each warns of the other's.
    if (kind == "CONFWARN" && line.find("will be ignored") != std::string_view::npos) return;
    if (level <= self->log_level_) self->report(text);
  }

  /// From "... TOPIC [0]: MessageSet with ... encountered error: Broker: CAUSE (actions ...".
  void note_objection(std::string_view line) {
    constexpr std::string_view mark = "encountered error: ";
    const std::size_t marked = line.find(mark);
    if (marked == std::string_view::npos) return;
    std::string_view cause = line.substr(marked + mark.size());
    cause = cause.substr(0, cause.find(" (actions"));
    if (!cause.starts_with("Broker")) return;
    std::string_view topic = line.substr(0, line.rfind(" [", marked));
    topic.remove_prefix(topic.rfind(' ') + 1);

    const time_point now = std::chrono::steady_clock::now();
    const std::lock_guard lock(mutex_);
    dated_text& last = objections_[std::string(topic)];
    // A write is retried several times a second.
    if (last.text != cause || now - last.heard_at > std::chrono::seconds(10)) {
      report("a write to " + std::string(topic) + " was refused: " + std::string(cause));
    }
    last = {std::string(cause), now};
  }

  static void on_error(rd_kafka_t* /*handle*/, int code, const char* text, void* opaque) noexcept {
    auto& self = *static_cast<client*>(opaque);
    self.report(text);
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;  // it follows the error that says why
    const std::lock_guard lock(self.mutex_);
    self.last_error_ = text;
  }

  problems& heard_;
  const int log_level_;
  mutable std::mutex mutex_;
  std::string last_error_;
  std::map<std::string, dated_text> objections_;  ///< by topic
};

}  // namespace seawall::detail::kafka
