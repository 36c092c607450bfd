// What follows from a queue's options: its topics, and librdkafka's settings.
#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "seawall/adapters/kafka/client.hpp"
#include "seawall/adapters/kafka/options.hpp"
#include "seawall/durable/message.hpp"

namespace seawall::detail::kafka {

class topic_names {
 public:
  explicit topic_names(const kafka_options& options) : tiers_(options.retry_tiers), names_{options.topic} {
    check_name("kafka.topic", options.topic, 1, 160);
    check_name("kafka.group", options.group, 0, 79);  // with the rest, within Kafka's 249
    check_length("kafka.retry_tiers", tiers_.size(), 1, 16, "tiers");
    const std::string stem = options.group.empty() ? options.topic : options.topic + '.' + options.group;
    duration below{};
    for (const duration tier : tiers_) {
      if (tier <= below)
        bad_option("kafka.retry_tiers", to_text(tier).data(), "each above 0 and the one before");
      below = tier;
      names_.push_back(stem + ".retry." + std::to_string(names_.size()));
    }
    names_.push_back(stem + ".dead");
  }

  [[nodiscard]] const std::vector<std::string>& all() const noexcept { return names_; }
  [[nodiscard]] const std::string& first() const noexcept { return names_.front(); }
  [[nodiscard]] const std::string& dead() const noexcept { return names_.back(); }

  /// How long one record may hold up those behind it. Any less, and a backlog would be rewritten too often.
  [[nodiscard]] duration longest_stay() const noexcept {
    return larger<duration>(tiers_.back(), std::chrono::minutes(1));
  }

  [[nodiscard]] const std::string& retry(duration wait) const noexcept {
    std::size_t tier = 0;
    while (tier + 1 < tiers_.size() && wait > tiers_[tier]) ++tier;
    return names_[tier + 1];
  }

 private:
  static void check_name(const char* field, const std::string& name, std::size_t low, std::size_t high) {
    check_size(field, name, low, high);
    const char* const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (name.find_first_not_of(legal) != std::string::npos || name == "." || name == "..") {
      bad_option(field, "not a name that Kafka takes", "letters, digits, '.', '_' and '-'");
    }
  }

  std::vector<any_duration> tiers_;
  std::vector<std::string> names_;
};

/// Those that the guarantees rest on, and the user's on top.
class settings {
 public:
  /// Of a record, kept for the id, the subject and the headers that a dead letter gains.
  static constexpr int headroom = 10'000;

  explicit settings(const kafka_options& options) {
    check_size("kafka.brokers", options.brokers, 1, 65'535);
    const std::array<fixed, 13> kept{{
        {"bootstrap.servers", options.brokers, "set kafka_options::brokers"},
        {"group.id", options.group.empty() ? options.topic : options.group, "set kafka_options::group"},
        {"enable.auto.commit", "false", "a record could be committed before it is handled"},
        {"enable.auto.offset.store", "false", "a record could be committed before it is handled"},
        {"auto.offset.reset", "earliest", "a new group would pass over the waiting messages"},
        {"enable.idempotence", "true", "the producer's own retries would duplicate and reorder"},
        {"acks", "all", "an acknowledged message could be lost with one broker"},
        {"delivery.report.only.error", "false", "only a delivery report proves a write"},
        {"enabled_events", "0", "delivery reports and rebalances would not be heard"},
        {"log.queue", "false", "the log would pile up unread"},
        {"api.version.request", "", "headers need it"},
        {"test.mock.num.brokers", "0", "messages would be kept only in memory"},
        {"transactional.id", "", "the queue begins no transaction"},
    }};
    set("message.timeout.ms", "30000");
    set("fetch.wait.max.ms", "100");  // a partition that is resumed waits for the fetch under way
    std::map<std::string, std::string> expected;
    for (const fixed& each : kept) {
      if (!each.value.empty()) set(each.name, each.value);
      expected[each.name] = get(each.name);
    }

    // Reading back sees through aliases, prefixes and other spellings of a value.
    for (const auto& [name, value] : options.settings) {
      set(name, value);
      for (const fixed& each : kept) {
        if (get(each.name) != expected[each.name]) refuse(name, each.otherwise);
      }
      // Such a rebalance pauses the partitions that stay, and one paused just after a seek can skip records.
      if (get("partition.assignment.strategy").find("cooperative") != std::string::npos ||
          get("group.protocol") == "consumer") {
        refuse(name, "only eager rebalancing is supported");
      }
      if (timeout_ms() == 0) refuse(name, "enqueue could wait for ever");
      if (number("message.max.bytes") <= headroom)
        refuse(name, "it must leave room for 10,000 bytes of headers");
    }
    // librdkafka calls a topic unknown only after this time. A message that timed out first would not say
    // why.
    const char* const propagation = "topic.metadata.propagation.max.ms";
    if (!options.settings.contains(propagation)) {
      set(propagation, std::to_string(smaller(number(propagation), timeout_ms() / 2)));
    }
  }

  [[nodiscard]] owned<rd_kafka_conf_t> copy(const std::map<std::string, std::string>& changes = {}) const {
    owned<rd_kafka_conf_t> conf(rd_kafka_conf_dup(conf_.get()));
    for (const auto& [name, value] : changes)
      rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), nullptr, 0);
    return conf;
  }

  [[nodiscard]] int timeout_ms() const { return number("message.timeout.ms"); }

  [[nodiscard]] int batch_bytes() const { return smaller(number("batch.size"), number("message.max.bytes")); }

  /// Of the lines of librdkafka's log that the user wants.
  [[nodiscard]] int log_level() const { return get("debug").empty() ? number("log_level") : debug_level; }

  /// Only librdkafka's debug log has the broker's answer to a write that is being retried.
  [[nodiscard]] owned<rd_kafka_conf_t> for_producer(int batch_bytes) const {
    const std::string wanted = get("debug");
    return copy(
        {{"debug", wanted.empty() ? "msg" : wanted + ",msg"}, {"batch.size", std::to_string(batch_bytes)}});
  }

  [[nodiscard]] std::size_t max_payload_bytes() const {
    return smaller(static_cast<std::size_t>(number("message.max.bytes") - headroom),
                   message::max_payload_bytes);
  }

 private:
  struct fixed {
    const char* name;
    std::string value;  ///< empty to keep the default, without the warning that a deprecated setting brings
    const char* otherwise;
  };

  /// Without the value, which may be a secret.
  [[noreturn]] static void refuse(const std::string& name, const char* why) {
    raise(std::invalid_argument("seawall: the Kafka setting " + name.substr(0, name.find('\0')) +
                                " is refused: " + why));
  }

  void set(const std::string& name, const std::string& value) {
    if ((name + value).find('\0') != std::string::npos) refuse(name, "it holds a NUL");
    std::array<char, 512> why{};
    if (rd_kafka_conf_set(conf_.get(), name.c_str(), value.c_str(), why.data(), why.size()) !=
        RD_KAFKA_CONF_OK) {
      refuse(name, why.data());
    }
  }

  /// Empty if it is not set, or not known to this librdkafka.
  [[nodiscard]] std::string get(const char* name) const {
    std::size_t size = 0;
    if (rd_kafka_conf_get(conf_.get(), name, nullptr, &size) != RD_KAFKA_CONF_OK) return {};
    std::string value(size + 1, '\0');
    size = value.size();
    rd_kafka_conf_get(conf_.get(), name, value.data(), &size);
    value.resize(value.find('\0'));
    return value;
  }

  [[nodiscard]] int number(const char* name) const {
    const std::string text = get(name);
    int value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return value;
  }

  owned<rd_kafka_conf_t> conf_{rd_kafka_conf_new()};
};

}  // namespace seawall::detail::kafka
