// A queue that delivers each message at least once, through failures and restarts.
//
//     seawall::redelivery_queue alerts(seawall::sqlite_store("alerts.db"), {.max_attempts = 5});
//     alerts.enqueue({.id = "alert-17", .payload = "ACME fell 5%"});
//     alerts.deliver_due([&](const seawall::message& alert) { mailer.send(alert.payload); });
//
// It starts no thread. Copies share state, and any number of threads and processes may use one queue. Every
// member throws `store_error` when the store fails.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "seawall/durable/delivery.hpp"
#include "seawall/durable/message.hpp"
#include "seawall/durable/redelivery/dead_letters.hpp"
#include "seawall/durable/redelivery/options.hpp"
#include "seawall/durable/redelivery/pass.hpp"
#include "seawall/durable/store.hpp"

namespace seawall {

class redelivery_queue {
 public:
  static constexpr int max_batch = detail::most_in_a_batch;

  /// Creates its table if need be.
  explicit redelivery_queue(store where, const redelivery_options& options = {})
      : state_(std::make_shared<detail::redelivery::queue_state>(where, options)), where_(std::move(where)) {}

  /// The same queue, for a caller who waits for the store only until `limit`. Its `deliver_due` then takes no
  /// further message, but still records what the handler has done.
  [[nodiscard]] redelivery_queue within(wait_limit limit) const {
    redelivery_queue limited = *this;
    limited.where_ = detail::store_access::within(where_, std::move(limit));
    return limited;
  }

  /// The message is durable when this returns. False if its id is known already: then nothing changes, so
  /// it is safe to call again after any error.
  bool enqueue(const message& given) const { return enqueue_all({&given, 1}) == 1; }

  /// The same, but the message is durable when the user commits, and never seen if they roll back.
  bool enqueue(const open_transaction& open, const message& given) const {
    return enqueue_all(open, {&given, 1}) == 1;
  }

  /// All or none, in one transaction. Returns how many ids were new.
  std::size_t enqueue_all(std::span<const message> batch) const {
    check(batch);
    return detail::transact(where_, [&](detail::sql_session& sql) {
      const std::size_t added = add(sql, batch);
      if (added == 0 && !batch.empty()) detail::redelivery::confirm_known(sql, name(), batch.front());
      return added;
    });
  }

  std::size_t enqueue_all(const open_transaction& open, std::span<const message> batch) const {
    check(batch);
    return detail::transact(where_, open, [&](detail::sql_session& sql) { return add(sql, batch); });
  }

  /// Hands each due message to `handler` on this thread, the highest priority first and then the oldest, and
  /// returns how many attempts that made. It stops at `limit`, or at a cancellation. A message that is
  /// refused locally, as by an open breaker, is held while the others go on. The handler runs under no lock,
  /// and may use the queue.
  template <message_handler Handler>
  std::size_t deliver_due(Handler&& handler,
                          std::size_t limit = std::numeric_limits<std::size_t>::max()) const {
    detail::check_callable("deliver_due.handler", handler);
    const auto state = state_;  // the handler may assign to this queue
    detail::redelivery::pass round(*state, where_, limit);
    while (const message* const due = round.next()) round.record(detail::run_handler(handler, *due));
    return round.attempted();
  }

  /// In the order of their enqueuing. `limit` is at most 1,000.
  [[nodiscard]] std::vector<dead_letter> dead_letters(int limit = 100, int skip = 0) const {
    detail::check_dead_letter_page(limit, skip);
    const auto list = [&](detail::sql_session& sql) {
      return detail::redelivery::list_dead(sql, name(), limit, skip);
    };
    return detail::transact(where_, list, detail::sql_intent::read);
  }

  /// Queues a dead letter again, with its attempts and age at zero. False if there is none with this id, or a
  /// newer message on its subject has been enqueued.
  bool replay(std::string_view id) const { return change_dead(detail::redelivery::replay_dead, id); }

  std::size_t replay_all() const {
    return detail::redelivery::for_all_dead(where_, name(), detail::redelivery::replay_dead);
  }

  /// Deletes a dead letter, and forgets its id. False if there is none with this id.
  bool purge(std::string_view id) const { return change_dead(detail::redelivery::purge_dead, id); }

  std::size_t purge_all() const {
    return detail::redelivery::for_all_dead(where_, name(), detail::redelivery::purge_dead);
  }

  /// Counts every row, so it is for a dashboard and not for each message.
  [[nodiscard]] redelivery_snapshot snapshot() const {
    const auto count = [&](detail::sql_session& sql) { return detail::redelivery::count_lanes(sql, name()); };
    return detail::transact(where_, count, detail::sql_intent::read);
  }

 private:
  static void check(std::span<const message> batch) {
    detail::check_batch_size(batch.size());
    for (const message& each : batch) detail::check_message(each);
  }

  [[nodiscard]] std::string_view name() const noexcept { return state_->options.name; }

  std::size_t add(detail::sql_session& sql, std::span<const message> batch) const {
    return detail::redelivery::add(sql, name(), batch, state_->limit);
  }

  bool change_dead(detail::redelivery::dead_letter_action action, std::string_view id) const {
    detail::check_size("message.id", id, 0, message::max_id_bytes);
    return detail::transact(where_, [&](detail::sql_session& sql) { return action(sql, name(), id); });
  }

  std::shared_ptr<detail::redelivery::queue_state> state_;
  store where_;  ///< with this copy's limit on waits
};

}  // namespace seawall
