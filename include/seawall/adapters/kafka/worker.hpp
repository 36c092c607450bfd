// What the copies of a Kafka queue share, and one worker's way through the records.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "seawall/adapters/kafka/member.hpp"
#include "seawall/durable/delivery.hpp"

namespace seawall::detail::kafka {

struct queue_state : pinned {
  explicit queue_state(const kafka_options& options)
      : rule(checked_rule(options)),
        time(options.clock),
        topics(options),
        chosen(options),
        max_payload_bytes(chosen.max_payload_bytes()),
        heard(options.on_problem),
        out(chosen, heard) {}

  static redelivery_rule checked_rule(const kafka_options& options) {
    check_not_null("kafka.clock", options.clock != nullptr);
    redelivery_rule made{options.backoff, options.max_attempts, options.max_age};
    made.check();
    return made;
  }

  const redelivery_rule rule;
  const std::shared_ptr<clock> time;
  const topic_names topics;
  const settings chosen;
  const std::size_t max_payload_bytes;
  problems heard;
  writer out;
};

/// Call `next` again and again, and `record` after each message that it gives. It waits only in the poll, and
/// briefly for acknowledgements: a record that must wait is put back, and its partition is paused.
class worker : pinned {
 public:
  explicit worker(queue_state& queue)
      : queue_(queue),
        group_(queue.chosen, queue.heard,
               std::span(queue.topics.all()).first(queue.topics.all().size() - 1)) {}

  /// Null if there is nothing for the handler yet.
  [[nodiscard]] const message* next() {
    current_.reset();
    group_.advance();
    queue_.heard.tell();
    if (!is_refused()) group_.resume_due(queue_.time->wall_now());

    const owned<rd_kafka_message_t> fetched = group_.poll();
    if (!fetched) return nullptr;
    from_ = {rd_kafka_topic_name(fetched->rkt), fetched->partition};
    offset_ = fetched->offset;
    progress_ = group_.reading(from_);
    if (progress_ == nullptr) return nullptr;
    if (is_refused() || !group_.find_room(*progress_)) {
      put_back();
      return nullptr;
    }
    const wall_time now = queue_.time->wall_now();
    current_.emplace(*fetched, from_, now);
    return admit(now) ? &letter().message : nullptr;
  }

  void record(delivery_result result) {
    // A refusal may end sooner than it says, as when a breaker is reset, so the handler is asked each second.
    if (result.refused) {
      refused_until_ = std::chrono::steady_clock::now() + std::clamp<duration>(result.judged.retry_after(),
                                                                               std::chrono::milliseconds(50),
                                                                               std::chrono::seconds(1));
    }
    if (!result.attempted) return put_back();

    envelope& contents = current_->contents;
    const wall_time now = queue_.time->wall_now();
    const next_step step = queue_.rule.decide(letter().message, result, now, contents.backoff);
    letter().error = std::move(result.error);
    switch (step.what) {
      case next_step::kind::done: return progress_->take(offset_, std::nullopt);
      case next_step::kind::dead: return bury(step.reason, now);
      case next_step::kind::again:
        letter().died_at = {};
        contents.due = after(now, step.wait);
        contents.backoff = step.backoff;
        return hand_over(queue_.topics.retry(step.wait));
    }
  }

 private:
  [[nodiscard]] dead_letter& letter() noexcept { return current_->contents.letter; }
  [[nodiscard]] bool is_refused() const noexcept { return std::chrono::steady_clock::now() < refused_until_; }

  /// False if the record has been dealt with in another way.
  bool admit(wall_time now) {
    message& given = letter().message;
    if (!current_->damage.empty()) {
      letter().error = current_->damage;
      bury(dead_reason::permanent, now);
    } else if (queue_.rule.has_expired(given, now)) {
      bury(dead_reason::max_age, now);
    } else if (now < current_->contents.due) {
      put_back(smaller(current_->contents.due, queue_.rule.expiry(given)));
    } else {
      ++given.attempt;
      return true;
    }
    return false;
  }

  void put_back(wall_time due = wall_time::min()) { group_.pause(from_, {offset_, due}); }

  void bury(dead_reason reason, wall_time now) {
    letter().reason = reason;
    letter().died_at = now;
    hand_over(queue_.topics.dead());
  }

  void hand_over(const std::string& topic) {
    stamp(current_->raw, current_->contents);
    progress_->take(offset_, handover(queue_.out, topic, std::move(current_->raw)));
  }

  queue_state& queue_;
  member group_;
  time_point refused_until_;

  // The record in hand.
  std::optional<arrival> current_;
  partition from_;
  std::int64_t offset_ = 0;
  progress* progress_ = nullptr;
};

}  // namespace seawall::detail::kafka
