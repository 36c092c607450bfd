// How a Kafka queue is set up, and the topics that follow from that.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "seawall/core/real_clock.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/detail/function.hpp"
#include "seawall/durable/message.hpp"
#include "seawall/durable/redelivery/options.hpp"

namespace seawall {

/// Options are not stored: give every process that shares a queue the same.
struct kafka_options {
  /// `host:port`, or several with commas between.
  std::string brokers{};
  std::string topic{};

  /// The consumer group. Empty for one named after the topic. Each has retry and dead-letter topics of its
  /// own.
  std::string group{};

  /// As in `redelivery_options`.
  seawall::backoff backoff = redelivery_options().backoff;
  int max_attempts = redelivery_options().max_attempts;
  any_duration max_age = redelivery_options().max_age;

  /// One retry topic for each, in rising order. A retry goes to the first that its wait does not exceed, or
  /// else to the last. It is never early, but it waits for those ahead of it in its partition.
  std::vector<any_duration> retry_tiers{std::chrono::seconds(1), std::chrono::seconds(10),
                                        std::chrono::minutes(1), std::chrono::minutes(10)};

  /// librdkafka's, for the producer and the consumers alike. One that would break a guarantee is refused.
  std::map<std::string, std::string> settings{};

  /// Hears of trouble that the queue is riding out, and librdkafka's log. It runs inside the queue's members,
  /// so perhaps on several threads at once.
  shared_function<void(std::string_view)> on_problem{};

  /// For tests: gives ages and due times.
  std::shared_ptr<seawall::clock> clock = real_clock();
};

namespace detail::kafka {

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

}  // namespace detail::kafka
}  // namespace seawall
