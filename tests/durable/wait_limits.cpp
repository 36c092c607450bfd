// Callers who wait for a store only until their deadline, or until they are cancelled.
#include <atomic>
#include <list>
#include <stop_token>
#include <string>

#include "queue_fixture.hpp"
#include "seawall/seawall.hpp"
#include "waiting.hpp"

namespace durable::impatient {
namespace {

using namespace std::chrono_literals;
using seawall::redelivery_queue;
using seawall::wait_limit;
using seawall::detail::sql_session;
using seawall::detail::transact;
using testing::ElementsAre;
using testing::IsEmpty;

OVER_STORES(wait_limits);

/// Keeps writers waiting until `user` ends its transaction.
void block_writers(user_connection& user, const std::string& address, const std::string& tables) {
  user.begin();
  if (is_postgres(address)) user.run("LOCK TABLE " + tables + " IN EXCLUSIVE MODE");
}

TEST_P(wait_limits, end_the_wait_of_each_part_for_a_lock_and_leave_nothing) {
  const seawall::store store = open();
  const redelivery_queue queue(store);
  const seawall::lease_table leases(store);
  const seawall::idempotency_table requests(store);
  user_connection user(address());
  block_writers(user, address(), "seawall_messages, seawall_leases, seawall_idempotency");
  const std::function<void(const wait_limit&)> operations[] = {
      [&](const wait_limit& limit) { queue.within(limit).enqueue({.id = "a"}); },
      [&](const wait_limit& limit) { queue.within(limit).purge("a"); },
      [&](const wait_limit& limit) { static_cast<void>(leases.within(limit).acquire("job", "", 1h)); },
      [&](const wait_limit& limit) { static_cast<void>(requests.within(limit).begin({.key = "K"})); }};
  for (const auto& operation : operations) {
    std::stop_source stop;
    in_background stopped([&] { operation(stop.get_token()); });
    in_background late([&, deadline = clock->now() + 1s] { operation(deadline); });
    await_waiters(address(), 2);
    stop.request_stop();
    EXPECT_EQ(stopped.ending(), "seawall: cancelled");
    clock->advance(1s);
    EXPECT_EQ(late.ending(), "seawall: timed_out");
    await_waiters(address(), 0);
  }
  user.run("COMMIT");
  EXPECT_TRUE(queue.enqueue({.id = "a"}));
  EXPECT_TRUE(leases.acquire("job", "", 1h));
  EXPECT_EQ(requests.begin({.key = "K"}).claim.attempt, 1);
}

TEST_P(wait_limits, a_context_gives_its_deadline_on_its_own_clock_and_its_cancellation) {
  const redelivery_queue queue(open_store(address()));
  const auto policies = seawall::pipeline_builder("db").clock(clock).standard().build();
  user_connection user(address());
  block_writers(user, address(), "seawall_messages");
  std::atomic<int> started = 0;
  const auto enqueue = [&](seawall::context& ctx) {
    ++started;
    queue.within(ctx).enqueue({.id = "a"});
  };
  std::stop_source stop;
  in_background stopped([&] { policies.call(enqueue, {.stop = stop.get_token()}); });
  in_background late([&] { policies.call(enqueue, {.deadline = clock->now() + 100ms}); });
  await("both attempts", [&] { return started == 2; });
  await_waiters(address(), 2);
  stop.request_stop();
  EXPECT_THAT(stopped.ending(), testing::StartsWith("seawall: cancelled"));
  clock->advance(100ms);
  EXPECT_THAT(late.ending(), testing::StartsWith("seawall: timed_out"));
}

TEST_P(wait_limits, a_callers_own_limit_is_not_the_stores_fault_unless_it_had_a_fair_time) {
  const redelivery_queue queue(open());
  const auto policies = seawall::pipeline_builder("db").clock(clock).standard().build();
  const auto enqueue = [&](seawall::context& /*ctx*/) { queue.within(clock->now()).enqueue({.id = "a"}); };
  const auto result = policies.try_call(enqueue);
  EXPECT_FALSE(result.ok() || result.verdict().blames_dependency() || result.verdict().is_final_answer());
  EXPECT_EQ(queue.snapshot(), counts{});

  const auto bare = seawall::pipeline_builder("db").clock(clock).circuit_breaker().build();
  const auto blames_store_after = [&](seawall::duration wait) {
    const auto slow = [&](seawall::context& ctx) {
      const redelivery_queue limited = queue.within(ctx);
      clock->advance(wait);
      limited.enqueue({.id = "a"});
    };
    return bare.try_call(slow, {.deadline = clock->now() + wait}).verdict().blames_dependency();
  };
  EXPECT_FALSE(blames_store_after(5ms));
  EXPECT_FALSE(blames_store_after(200ms));
  EXPECT_TRUE(blames_store_after(5s));
}

TEST_P(wait_limits, end_a_long_statement_and_the_wait_for_a_connection) {
  const seawall::store store = is_postgres(address())
                                   ? seawall::postgres_store(address(), {.timeout = 1h, .max_connections = 1})
                                   : open_store(address());
  const redelivery_queue queue(store);
  std::stop_source first;
  std::atomic<bool> started = false;
  in_background endless([&] {
    transact(seawall::detail::store_access::within(store, first.get_token()), [&](sql_session& sql) {
      started = true;
      sql.execute("WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up) SELECT min(n) FROM up");
    });
  });
  await("the statement", [&] { return started.load(); });
  in_background next([&] { queue.within(std::chrono::steady_clock::now() + 20ms).enqueue({.id = "a"}); });
  EXPECT_EQ(next.ending(), "seawall: timed_out");
  first.request_stop();
  EXPECT_EQ(endless.ending(), "seawall: cancelled");
  EXPECT_TRUE(queue.enqueue({.id = "a"}));
}

TEST_P(wait_limits, never_lose_what_a_handler_has_done) {
  const redelivery_queue queue(open());
  queue.enqueue_all(numbered_messages(2));
  std::stop_source stop;
  const auto handler = [&](const seawall::message& /*due*/) { stop.request_stop(); };
  EXPECT_EQ(queue.within(stop.get_token()).deliver_due(handler), 1U);
  EXPECT_EQ(queue.snapshot(), (counts{.waiting = 1, .delivered = 1}));
  EXPECT_THAT(deliver(queue), ElementsAre("11"));

  const seawall::idempotency_table requests(open());
  const auto slow = [&] { return clock->advance(2s), seawall::saved_result{201}; };
  EXPECT_EQ(requests.within(clock->now() + 1s).run({.key = "K"}, slow).state,
            seawall::idempotency_state::ran);
  user_connection user(address());
  user.begin();
  EXPECT_EQ(requests.within(clock->now() + 1s).run(user.transaction(), {.key = "L"}, slow).state,
            seawall::idempotency_state::ran);
}

TEST_P(wait_limits, workers_with_a_result_in_hand_wait_side_by_side_and_hold_up_no_reader) {
  const redelivery_queue queue(open());
  queue.enqueue({.id = "a"});
  user_connection user(address());
  const auto breaks_the_store = [&](const seawall::message& /*due*/) {
    user.run("ALTER TABLE seawall_messages RENAME TO hidden");
  };
  EXPECT_THROW(queue.deliver_due(breaks_the_store), seawall::store_error);
  user.run("ALTER TABLE hidden RENAME TO seawall_messages");

  block_writers(user, address(), "seawall_messages");
  std::list<in_background> patient;
  while (patient.size() < 2) patient.emplace_back([&] { EXPECT_THAT(deliver(queue), IsEmpty()); });
  await_waiters(address(), 2);
  std::stop_source stop;
  in_background hasty([&] { deliver(queue.within(stop.get_token())); });
  await_waiters(address(), 3);
  EXPECT_EQ(queue.snapshot().waiting, 1U);
  stop.request_stop();
  EXPECT_EQ(hasty.ending(), "seawall: cancelled");

  user.run("COMMIT");
  for (in_background& worker : patient) EXPECT_EQ(worker.ending(), "done");
  EXPECT_EQ(queue.snapshot(), counts{.delivered = 1});
}

#ifdef INITDB
// On SQLite, a transaction that has begun has nobody to wait for.
TEST(postgres_wait_limits, end_a_wait_inside_a_users_transaction_which_goes_on) {
  const scratch_directory scratch;
  const std::string address = new_database("postgres", scratch);
  const seawall::fence_table fences(open_store(address));
  user_connection rival(address);
  rival.begin();
  EXPECT_TRUE(fences.write(rival.transaction(), "report", 1, [] {}));

  user_connection user(address);
  user.run("BEGIN; CREATE TABLE kept (n BIGINT)");
  std::stop_source stop;
  in_background writer([&] {
    static_cast<void>(fences.within(stop.get_token()).write(user.transaction(), "report", 2, [] {}));
  });
  await_waiters(address, 1);
  stop.request_stop();
  EXPECT_EQ(writer.ending(), "seawall: cancelled");
  rival.run("COMMIT");
  EXPECT_THAT(user.run("INSERT INTO kept VALUES (1); COMMIT; SELECT n FROM kept"), ElementsAre("1"));
  EXPECT_EQ(fences.highest("report"), 1U);
}
#endif

}  // namespace
}  // namespace durable::impatient
