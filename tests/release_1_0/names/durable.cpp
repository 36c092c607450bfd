// <seawall/adapters/sqlite.hpp>, <seawall/adapters/postgres.hpp> and <seawall/adapters/kafka.hpp>.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <seawall/adapters/kafka.hpp>
#include <seawall/adapters/postgres.hpp>
#include <seawall/adapters/sqlite.hpp>

#include "checks.hpp"

namespace release_1_0 {

static_assert(std::is_same_v<std::underlying_type_t<store_errc>, std::uint8_t>);
ENUMERATOR(store_errc, unavailable, 1);
ENUMERATOR(store_errc, busy, 2);
ENUMERATOR(store_errc, full, 3);
ENUMERATOR(store_errc, io_error, 4);
ENUMERATOR(store_errc, corrupt, 5);
ENUMERATOR(store_errc, newer_schema, 6);
ENUMERATOR(store_errc, failed, 7);

static_assert(std::is_same_v<std::underlying_type_t<dead_reason>, std::uint8_t>);
ENUMERATOR(dead_reason, permanent, 1);
ENUMERATOR(dead_reason, max_attempts, 2);
ENUMERATOR(dead_reason, max_age, 3);
ENUMERATOR(dead_reason, crashed, 4);

static_assert(std::is_same_v<std::underlying_type_t<idempotency_state>, std::uint8_t>);
ENUMERATOR(idempotency_state, claimed, 1);
ENUMERATOR(idempotency_state, ran, 2);
ENUMERATOR(idempotency_state, unsaved, 3);
ENUMERATOR(idempotency_state, replayed, 4);
ENUMERATOR(idempotency_state, in_flight, 5);
ENUMERATOR(idempotency_state, mismatch, 6);

// A limit may rise.
static_assert(message::max_id_bytes >= 255 && message::max_subject_bytes >= 1024);
static_assert(message::max_payload_bytes >= 1048576 && dead_letter::max_error_bytes >= 1024);
static_assert(keyed_request::max_scope_bytes >= 255 && keyed_request::max_key_bytes >= 255);
static_assert(keyed_request::max_payload_bytes >= 1048576 && saved_result::max_body_bytes >= 1048576);
static_assert(lease::max_name_bytes >= 255 && lease::max_holder_bytes >= 255);
static_assert(fence_table::max_resource_bytes >= 255);
static_assert(redelivery_queue::max_batch >= 10'000 && kafka_queue::max_batch >= 10'000);

inline void names(const store_error& error, const std::string& address) {
  static_assert(std::copyable<store> && std::copyable<open_transaction>);
  GIVES(store, sqlite_store(address));
  GIVES(store, sqlite_store(std::filesystem::path(), {.sync = false}));
  GIVES(store, postgres_store(address));
  GIVES(store, postgres_store(address, {.max_connections = 1}));
  GIVES(open_transaction, in_transaction(some<sqlite3*>()));
  GIVES(open_transaction, in_transaction(some<PGconn*>()));

  static_assert(std::derived_from<store_error, std::runtime_error>);
  static_assert(std::constructible_from<store_error, store_errc, std::string_view>);
  static_assert(std::constructible_from<store_error, store_errc, const char*, bool>);
  GIVES_NOEXCEPT(store_errc, error.code());
  GIVES_NOEXCEPT(bool, error.maybe_applied());
}

using handler = verdict (*)(const message&);
static_assert(message_handler<handler> && message_handler<void (*)(const message&)> && !message_handler<int>);

inline void names(const redelivery_queue& queue, const open_transaction& open,
                  const std::vector<message>& batch) {
  static_assert(std::copyable<redelivery_queue> && std::equality_comparable<redelivery_snapshot>);
  COMPILES(redelivery_queue(some<store>()), redelivery_queue(some<const store&>(), {.max_attempts = 1}));
  GIVES(bool, queue.enqueue({.id = "id"}));
  GIVES(bool, queue.enqueue(open, {.id = "id"}));
  GIVES(std::size_t, queue.enqueue_all(batch));
  GIVES(std::size_t, queue.enqueue_all(open, batch));
  GIVES(std::size_t, queue.deliver_due(handler()));
  GIVES(std::size_t, queue.deliver_due(handler(), 1));
  GIVES(std::vector<dead_letter>, queue.dead_letters());
  GIVES(std::vector<dead_letter>, queue.dead_letters(1));
  GIVES(std::vector<dead_letter>, queue.dead_letters(1, 0));
  GIVES(bool, queue.replay("id"));
  GIVES(std::size_t, queue.replay_all());
  GIVES(bool, queue.purge("id"));
  GIVES(std::size_t, queue.purge_all());
  GIVES(redelivery_snapshot, queue.snapshot());
}

inline void names(const kafka_queue& queue, const std::vector<message>& batch) {
  static_assert(std::copyable<kafka_queue>);
  COMPILES(kafka_queue({.topic = "topic", .on_problem = some<void (*)(std::string_view)>()}));
  COMPILES(queue.enqueue({.id = "id"}), queue.enqueue_all(batch));
  COMPILES(queue.run(handler(), std::stop_token()), queue.run(handler(), {}));
  GIVES(std::vector<std::string>, queue.topics());
  GIVES(std::vector<dead_letter>, queue.dead_letters());
  GIVES(std::vector<dead_letter>, queue.dead_letters(1));
  GIVES(std::vector<dead_letter>, queue.dead_letters(1, 0));
}

inline void names(const idempotency_table& table, const open_transaction& open,
                  const idempotency_claim& claim) {
  using plain = saved_result (*)();
  using with_claim = saved_result (*)(const idempotency_claim&);
  static_assert(request_handler<plain> && request_handler<with_claim> && !request_handler<int>);
  static_assert(std::copyable<idempotency_table> && std::equality_comparable<saved_result>);
  static_assert(std::derived_from<replayed_error, std::runtime_error>);
  static_assert(std::constructible_from<replayed_error, const char*>);
  static_assert(std::constructible_from<replayed_error, std::string>);
  COMPILES(idempotency_table(some<store>()), idempotency_table(some<const store&>(), {.lease = 1s}));
  GIVES(idempotency_answer, table.run({.key = "key"}, plain()));
  GIVES(idempotency_answer, table.run(open, {.key = "key"}, with_claim()));
  GIVES(idempotency_answer, table.begin({.key = "key"}));
  GIVES(bool, table.save(claim, {.status = 200}));
  GIVES(bool, table.save(open, claim, {.status = 200}));
  GIVES(bool, table.renew(claim));
  GIVES(bool, table.release(claim));
  GIVES(std::size_t, table.prune());
}

inline void names(const lease_table& leases, const fence_table& fences, lease& held) {
  static_assert(std::copyable<lease_table> && std::copyable<fence_table>);
  COMPILES(lease_table(some<const store&>()), fence_table(some<const store&>()));
  GIVES(std::optional<lease>, leases.acquire("name", "holder", 1s));
  GIVES(bool, leases.renew(held, 1s));
  GIVES(bool, leases.release(std::as_const(held)));
  GIVES(std::optional<lease>, leases.current("name"));
  GIVES(bool, fences.write(some<const open_transaction&>(), "resource", held.token, action));
  GIVES(std::uint64_t, fences.highest("resource"));
}

const std::vector<any_duration> retry_tiers{1s, 10s, 1min, 10min};

FIELDS(sqlite_options, FIELD(timeout, 10s, any_duration), FIELD(sync, true, bool),
       FIELD(clock, unset, std::shared_ptr<clock>))

FIELDS(postgres_options, FIELD(timeout, 10s, any_duration), FIELD(max_connections, 4, int),
       FIELD(clock, unset, std::shared_ptr<clock>))

FIELDS(kafka_options, FIELD(brokers, unset, std::string), FIELD(topic, unset, std::string),
       FIELD(group, unset, std::string), FIELD(backoff, full_jitter(1s, 10min), backoff),
       FIELD(max_attempts, 100, int), FIELD(max_age, 24h, any_duration),
       FIELD(retry_tiers, retry_tiers, std::vector<any_duration>),
       FIELD(settings, unset, std::map<std::string, std::string>),
       FIELD(on_problem, unset, decltype(aggregate::on_problem)),
       FIELD(clock, real_clock(), std::shared_ptr<clock>))

FIELDS(message, FIELD(id, unset, std::string), FIELD(payload, unset, std::string),
       FIELD(subject, unset, std::string), FIELD(priority, priority::normal, priority),
       FIELD(attempt, 0, int), FIELD(enqueued_at, wall_time(), wall_time))

FIELDS(dead_letter, FIELD(message, nested, message), FIELD(reason, dead_reason::permanent, dead_reason),
       FIELD(error, unset, std::string), FIELD(died_at, wall_time(), wall_time))

FIELDS(redelivery_options, FIELD(backoff, full_jitter(1s, 10min), backoff), FIELD(max_attempts, 100, int),
       FIELD(max_age, 24h, any_duration), FIELD(lease, 1min, any_duration), FIELD(max_crashes, 10, int),
       FIELD(retention, 24h, any_duration), FIELD(max_messages, 10'000'000, int),
       FIELD(name, "default", std::string))

FIELDS(redelivery_snapshot, FIELD(waiting, 0, std::size_t), FIELD(dead, 0, std::size_t),
       FIELD(delivered, 0, std::size_t), FIELD(superseded, 0, std::size_t))

FIELDS(idempotency_options, FIELD(lease, 60s, any_duration), FIELD(retention, 24h, any_duration))

FIELDS(keyed_request, FIELD(scope, unset, std::string_view), FIELD(key, unset, std::string_view),
       FIELD(payload, unset, std::string_view))

FIELDS(saved_result, FIELD(status, 0, int), FIELD(body, unset, std::string))

FIELDS(idempotency_claim, FIELD(scope, unset, std::string), FIELD(key, unset, std::string),
       FIELD(owner, unset, std::string), FIELD(attempt, 0, int))

FIELDS(idempotency_answer, FIELD(state, idempotency_state(), idempotency_state),
       FIELD(result, nested, saved_result), FIELD(claim, nested, idempotency_claim),
       FIELD(lease_left, 0s, duration), FIELD(error, unset, std::exception_ptr))

FIELDS(lease, FIELD(name, unset, std::string), FIELD(holder, unset, std::string),
       FIELD(token, 0, std::uint64_t), FIELD(deadline, time_point(), time_point))

TEST(fields_of, results_inside_results) {
  EXPECT_TRUE(dead_letter().message.id.empty() && dead_letter().message.attempt == 0);
  EXPECT_TRUE(idempotency_answer().result == saved_result() && idempotency_answer().claim.attempt == 0);
}

}  // namespace release_1_0
