// What the copies of a Kafka queue share, and one worker's way through the records.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "seawall/adapters/kafka/member.hpp"
#include "seawall/durable/redelivery/rule.hpp"

namespace seawall::detail::kafka {

struct queue_state : pinned {
  explicit queue_state(const kafka_options& options)
      : rule(options),
        time(options.clock),
        topics(options),
        chosen(options),
        max_payload_bytes(chosen.max_payload_bytes()),
        heard(options.on_problem),
        out(chosen, heard) {}

  const redelivery_rule rule;
  const std::shared_ptr<clock> time;
  const topic_names topics;
  const settings chosen;
  const std::size_t max_payload_bytes;
  problems heard;
  writer out;
};

/// A short spell of refusals is waited out with the records where they are, which keeps their order and
/// writes nothing.
class patience {
 public:
  /// Notes a refusal. True if it will have ended soon after the spell began.
  [[nodiscard]] bool covers(duration retry_after) noexcept {
    const time_point now = std::chrono::steady_clock::now();
    if (now >= spell_ends_) runs_out_ = now + std::chrono::seconds(2);
    spell_ends_ = now + std::chrono::seconds(10);
    return after(now, retry_after) < runs_out_;
  }

 private:
  time_point spell_ends_;
  time_point runs_out_;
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
    queue_.heard.flush();
    group_.resume_due(queue_.time->wall_now());

    const owned<rd_kafka_message_t> fetched = group_.poll();
    if (!fetched) return nullptr;
    from_ = {rd_kafka_topic_name(fetched->rkt), fetched->partition};
    offset_ = fetched->offset;
    progress_ = group_.reading(from_);
    if (progress_ == nullptr) return nullptr;
    if (!group_.find_room(*progress_)) {
      group_.pause(from_, {offset_});
      return nullptr;
    }
    const wall_time now = queue_.time->wall_now();
    current_.emplace(*fetched, from_, now);
    return admit(now) ? &letter().message : nullptr;
  }

  void record(delivery_result result) {
    const wall_time now = queue_.time->wall_now();
    letter().error = std::move(result.error);
    if (!result.attempted) return hold(result.judged.retry_after(), now);

    envelope& contents = current_->contents;
    const next_step step = queue_.rule.after_attempt(letter().message, result.judged, now, contents.backoff);
    if (step.what == next_step::kind::done) return progress_->take(offset_, std::nullopt);
    if (step.what == next_step::kind::dead) return bury(step.reason, now);
    contents.backoff = step.backoff;
    contents.held_since.reset();
    put_off(step.wait, now);
  }

 private:
  [[nodiscard]] dead_letter& letter() noexcept { return current_->contents.letter; }

  /// A refused message moves to a retry topic, out of the way of other keys. There it is offered as soon as
  /// it is first in its partition, and stays first until it is due. So a backlog costs one offer for each
  /// partition while a refusal lasts, and drains when that ends.
  void hold(duration retry_after, wall_time now) {
    envelope& contents = current_->contents;
    const bool is_brief = patience_.covers(retry_after);
    if (contents.held_since ? now < contents.due : is_brief) {
      // A refusal may end sooner than it says, as when a breaker is reset, so the handler is asked each
      // second.
      const auto pause =
          std::clamp<duration>(retry_after, std::chrono::milliseconds(50), std::chrono::seconds(1));
      return group_.pause(from_,
                          {.offset = offset_, .ask_again_at = std::chrono::steady_clock::now() + pause});
    }
    if (!contents.held_since) contents.held_since = now;
    --letter().message.attempt;
    const duration longest = queue_.topics.longest_stay();
    const next_step step = queue_.rule.after_refusal(letter().message, smaller(retry_after, longest), now,
                                                     until(*contents.held_since, now), longest);
    put_off(step.wait, now);
  }

  void put_off(duration wait, wall_time now) {
    letter().died_at = {};
    current_->contents.due = after(now, wait);
    line_up(queue_.topics.retry(wait), now);
  }

  void line_up(const std::string& topic, wall_time now) {
    current_->contents.yields_at = after(now, queue_.topics.longest_stay());
    hand_over(topic);
  }

  /// False if the record has been dealt with in another way.
  bool admit(wall_time now) {
    message& given = letter().message;
    const envelope& contents = current_->contents;
    if (!current_->damage.empty()) {
      letter().error = current_->damage;
      bury(dead_reason::permanent, now);
    } else if (queue_.rule.has_expired(given, now)) {
      bury(dead_reason::max_age, now);
    } else if (now >= contents.due || contents.held_since) {
      ++given.attempt;
      return true;
    } else if (now >= contents.yields_at) {
      line_up(from_.topic, now);
    } else {
      group_.pause(from_, {offset_, std::min({contents.due, contents.yields_at, queue_.rule.expiry(given)})});
    }
    return false;
  }

  void bury(dead_reason reason, wall_time now) {
    letter().reason = reason;
    letter().died_at = now;
    hand_over(queue_.topics.dead());
  }

  void hand_over(const std::string& topic) {
    stamp(current_->raw, current_->contents);
    progress_->take(offset_, forwarding(queue_.out, topic, std::move(current_->raw)));
  }

  queue_state& queue_;
  member group_;
  patience patience_;

  // The record in hand.
  std::optional<arrival> current_;
  partition from_;
  std::int64_t offset_ = 0;
  progress* progress_ = nullptr;
};

}  // namespace seawall::detail::kafka
