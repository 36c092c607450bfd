// Redelivery over Kafka, with librdkafka 2.0 or later. CMake target: seawall::kafka.
//
//     const seawall::kafka_queue alerts({.brokers = "kafka-1:9092", .topic = "alerts", .max_attempts = 5});
//     alerts.enqueue({.id = "alert-17", .payload = "ACME fell 5%"});
//     alerts.run([&](const seawall::message& alert) { mailer.send(alert.payload); }, stop);
//
// Each message is delivered at least once. A record is committed only after its handler has succeeded, or its
// hand-over to a retry topic or the dead-letter topic has been acknowledged. Handlers and limits mean what
// they do to a `redelivery_queue`, but ids are not checked for repeats, and neither priorities nor subjects
// have effect.
//
// A queue is thread-safe, and its copies share one producer. In a forked child it throws `store_error`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "seawall/adapters/kafka/options.hpp"
#include "seawall/adapters/kafka/scan.hpp"
#include "seawall/adapters/kafka/worker.hpp"
#include "seawall/seawall.hpp"

namespace seawall {

class kafka_queue {
 public:
  static constexpr int max_batch = detail::most_in_a_batch;

  /// Waits for no broker.
  explicit kafka_queue(const kafka_options& options)
      : state_(new detail::kafka::queue_state(options), [host = host_](detail::kafka::queue_state* made) {
          if (host == detail::process_id())
            delete made;  // a forked child would wait for threads that it lacks
        }) {}

  /// The topics to create: the queue's own, the retry topics, and last the dead-letter topic.
  [[nodiscard]] std::vector<std::string> topics() const { return state_->topics.all(); }

  /// The same queue, for a caller whose `enqueue` waits only until `limit`. It then throws `rejected_error`,
  /// and the message may still be written.
  [[nodiscard]] kafka_queue within(wait_limit limit) const {
    kafka_queue limited = *this;
    limited.limit_ = {std::move(limit), state_->time};
    return limited;
  }

  /// Returns when every in-sync replica has the message. Otherwise it throws `store_error`, which says
  /// whether the message may have been written.
  void enqueue(const message& given) const { enqueue_all({&given, 1}); }

  /// The same, with one wait for all. It is no transaction: after a `store_error`, some may have been
  /// written.
  void enqueue_all(std::span<const message> batch) const {
    const auto state = own_state();  // `on_problem` may assign to this queue
    detail::check_batch_size(batch.size());
    for (const message& each : batch) {
      detail::check_size("message.payload", each.payload, 0, state->max_payload_bytes);
      detail::check_message(each);
    }

    const std::optional<store_error> failure =
        state->out.write_all(state->topics.first(), batch, state->time->wall_now(), limit_);
    state->heard.flush();
    if (failure) detail::raise(*failure);
  }

  /// Joins the group, and hands each due message of its share to `handler` on this thread, until `stop`. For
  /// more workers, call it on more threads or in more processes. The handler runs under no lock, may use the
  /// queue, and must return within `max.poll.interval.ms`.
  ///
  /// It rides out rebalances and outages. It throws `store_error` at a record of a newer version, which it
  /// leaves in place, and if librdkafka gives up for good.
  template <message_handler Handler>
  void run(Handler&& handler, const std::stop_token& stop) const {
    detail::check_callable("run.handler", handler);
    const auto state = own_state();  // the handler may assign to this queue
    {
      detail::kafka::worker worker(*state);
      while (!stop.stop_requested()) {
        const message* const due = worker.next();
        if (due == nullptr) continue;
        detail::delivery_result result = detail::run_handler(handler, *due);
        // Otherwise the record stays where it is, for the next worker.
        if (result.attempted || !stop.stop_requested()) worker.record(std::move(result));
      }
    }
    state->heard.flush();
  }

  /// Reads the dead-letter topic, by partition and then by age. `limit` is at most 1,000. To replay one,
  /// enqueue its message.
  [[nodiscard]] std::vector<dead_letter> dead_letters(int limit = 100, int skip = 0) const {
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

 private:
  [[nodiscard]] std::shared_ptr<detail::kafka::queue_state> own_state() const {
    if (host_ != detail::process_id()) {
      detail::raise(
          store_error(store_errc::failed, "this queue was made before a fork; make another in the child"));
    }
    return state_;
  }

  std::uint64_t host_ = detail::process_id();
  std::shared_ptr<detail::kafka::queue_state> state_;
  detail::caller_limit limit_;
};

}  // namespace seawall
