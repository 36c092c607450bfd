// The idempotency table inside users' transactions, and with duplicates that come together.
#include <chrono>
#include <deque>
#include <string>
#include <thread>
#include <vector>

#include "child.hpp"
#include "refusals.hpp"
#include "seawall/durable/idempotency.hpp"
#include "seawall/seawall.hpp"

namespace durable::together {
namespace {

using namespace std::chrono_literals;
using seawall::idempotency_table;
using seawall::saved_result;
using testing::ElementsAre;
using testing::IsEmpty;
using state = seawall::idempotency_state;

OVER_STORES(exactly_once);

constexpr seawall::keyed_request order{.scope = "alice", .key = "K", .payload = "P"};

/// A user's service, with a table of its own.
struct shop : user_connection {
  using user_connection::user_connection;

  void create() { run("CREATE TABLE charges (n BIGINT)"); }
  std::vector<std::string> charges() { return run("SELECT n FROM charges ORDER BY n"); }

  saved_result charge(int number) {
    run("INSERT INTO charges VALUES (" + std::to_string(number) + ")");
    return {number};
  }

  /// Leaves the transaction open.
  seawall::idempotency_answer charge_once(const idempotency_table& table, int number,
                                          const seawall::keyed_request& request = order) {
    begin();
    return table.run(transaction(), request, [&] { return charge(number); });
  }
};

TEST_P(exactly_once, the_record_is_committed_or_rolled_back_with_the_users_sql) {
  const idempotency_table table(open());
  shop user(address());
  user.create();
  EXPECT_EQ(user.charge_once(table, 1).state, state::ran);
  user.run("ROLLBACK");
  EXPECT_EQ(user.charge_once(table, 2).state, state::ran);
  user.run("COMMIT");
  EXPECT_EQ(user.charge_once(table, 3).state, state::replayed);
  user.run("COMMIT");
  EXPECT_EQ(user.charge_once(table, 4, {"alice", "K", "Q"}).state, state::mismatch);
  user.run("COMMIT");
  EXPECT_THAT(user.charges(), ElementsAre("2"));
  EXPECT_EQ(table.begin(order).result.status, 2);
}

TEST_P(exactly_once, a_handler_that_throws_leaves_nothing_even_if_the_user_commits) {
  const idempotency_table table(open());
  shop user(address());
  user.create();
  const auto run = [&](const std::function<saved_result()>& handler) {
    static_cast<void>(table.run(user.transaction(), order, handler));
  };
  EXPECT_THROW(run([&] { return user.charge(1); }), seawall::store_error);  // none has been begun
  user.begin();
  user.charge(2);
  EXPECT_THROW(run([&] { return user.charge(3), user.run("SELECT * FROM missing"), saved_result{}; }),
               std::runtime_error);
  EXPECT_THROW(run([&] { return user.charge(4), saved_result{0, std::string((1 << 20) + 1, 'x')}; }),
               std::invalid_argument);
  user.run("COMMIT");
  user.begin();
  EXPECT_THROW(run([&] { return user.run("ROLLBACK"), saved_result{}; }), seawall::store_error);
  EXPECT_THAT(user.charges(), ElementsAre("2"));
  EXPECT_EQ(table.begin(order).claim.attempt, 1);
}

TEST_P(exactly_once, a_claim_made_beforehand_is_saved_in_a_transaction_only_by_its_owner) {
  const idempotency_table table(open());
  shop user(address());
  user.create();
  const auto old = table.begin(order).claim;
  EXPECT_EQ(user.charge_once(table, 1).state, state::in_flight);
  user.run("COMMIT");
  clock->advance(60s);
  const auto next = table.begin(order).claim;

  user.begin();
  EXPECT_FALSE(table.save(user.transaction(), old, user.charge(2)));
  user.run("ROLLBACK");
  user.begin();
  EXPECT_TRUE(table.save(user.transaction(), next, user.charge(3)));
  EXPECT_EQ(table.begin(order).state, state::in_flight);  // without waiting for the transaction
  user.run("COMMIT");
  EXPECT_EQ(table.begin(order).result.status, 3);
  EXPECT_THAT(user.charges(), ElementsAre("3"));
}

TEST_P(exactly_once, a_transaction_whose_snapshot_is_older_than_the_record_fails_and_does_not_run_again) {
  const idempotency_table table(open());
  shop user(address());
  user.create();
  user.run(GetParam() == "sqlite" ? "BEGIN" : "BEGIN ISOLATION LEVEL REPEATABLE READ");
  EXPECT_THAT(user.charges(), IsEmpty());
  EXPECT_TRUE(table.save(table.begin(order).claim, {1}));
  const auto error = store_error_of(
      [&] { static_cast<void>(table.run(user.transaction(), order, [&] { return user.charge(2); })); });
  EXPECT_EQ(error.verdict(), seawall::verdict::again()) << error.what();
  user.run("COMMIT");
  EXPECT_THAT(user.charges(), IsEmpty());
  EXPECT_EQ(user.charge_once(table, 3).result.status, 1);
}

TEST_P(exactly_once, a_message_whose_id_is_the_calls_key_has_one_effect_however_often_it_is_delivered) {
  const idempotency_table server(open());
  const seawall::redelivery_queue queue(open(), {.backoff = seawall::constant(1s), .max_attempts = 2});
  const auto policies = seawall::pipeline_builder("charges").clock(clock).retry().circuit_breaker().build();
  int requests = 0;
  int effects = 0;
  const auto send = [&](const seawall::message& charge) {
    const auto attempt = [&](const seawall::context& ctx) {
      const auto answer = server.run({.key = ctx.idempotency_key()}, [&] { return saved_result{++effects}; });
      if (++requests < 10) throw std::runtime_error("the reply was lost");
      EXPECT_EQ(answer.state, state::replayed);
    };
    policies.call(attempt, {.idempotent = false, .idempotency_key = charge.id});
  };

  const seawall::message charge{.id = seawall::new_idempotency_key()};
  EXPECT_THROW(send(charge), std::runtime_error);
  queue.enqueue(charge);
  for (int delivery = 1; delivery <= 2; ++delivery, clock->advance(1s))
    EXPECT_EQ(queue.deliver_due(send), 1U);
  EXPECT_TRUE(queue.replay(charge.id));
  EXPECT_EQ(queue.deliver_due(send), 1U);
  EXPECT_EQ(requests, 10);
  EXPECT_EQ(effects, 1);
}

const role dying_owner("dying_owner", [](const std::vector<std::string>& arguments) {
  const idempotency_table table(open_store(arguments.at(0), std::make_shared<seawall::manual_clock>()));
  shop user(arguments.at(0));
  const auto die = [&] { return user.charge(1), raise(SIGKILL), saved_result{}; };
  if (arguments.at(1) == "in a transaction") {
    user.begin();
    static_cast<void>(table.run(user.transaction(), order, die));
  } else {
    static_cast<void>(table.run(order, die));
  }
});

TEST_P(exactly_once, a_killed_owner_leaves_nothing_of_a_transaction_and_otherwise_its_lease) {
  const idempotency_table table(open());
  shop user(address());
  user.create();
  EXPECT_EQ(child(dying_owner, {address(), "in a transaction"}).wait(), -SIGKILL);
  EXPECT_THAT(user.charges(), IsEmpty());

  EXPECT_EQ(child(dying_owner, {address(), "outside"}).wait(), -SIGKILL);
  EXPECT_THAT(user.charges(), ElementsAre("1"));
  EXPECT_EQ(table.begin(order).state, state::in_flight);
  clock->advance(60s);
  EXPECT_EQ(table.begin(order).claim.attempt, 2);
}

constexpr int contested_keys = 24;

/// Asks for each key until it has its result, and says if that is not the key's own.
void contend(const idempotency_table& table, const std::string& address, bool in_a_transaction) {
  shop user(address);
  for (int number = 0; number < contested_keys;) {
    const std::string key = std::to_string(number);
    const auto answer = in_a_transaction ? user.charge_once(table, number, {.key = key})
                                         : table.run({.key = key}, [&] { return user.charge(number); });
    if (in_a_transaction) user.run("COMMIT");
    if (answer.state == state::in_flight) {
      std::this_thread::sleep_for(1ms);
      continue;
    }
    const bool finished = answer.state == state::ran || answer.state == state::replayed;
    if (!finished || answer.result.status != number) say(key + ": " + std::string(to_string(answer.state)));
    ++number;
  }
}

const role contender("contender", [](const std::vector<std::string>& arguments) {
  sigset_t start;
  sigemptyset(&start);
  sigaddset(&start, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &start, nullptr);
  const idempotency_table table(open_store(arguments.at(0), std::make_shared<seawall::manual_clock>()));
  say("ready");
  int received = 0;
  sigwait(&start, &received);
  std::vector<std::jthread> threads;
  for (const bool inside : {false, false, true})
    threads.emplace_back(contend, table, arguments.at(0), inside);
});

// Every other key has a dead owner, so that takeovers race as well as first claims.
TEST_P(exactly_once, duplicates_from_nine_threads_in_three_processes_run_once) {
  const idempotency_table table(open(), {.lease = 1s});
  shop user(address());
  user.create();
  clock->set_wall_time(clock->wall_now() - 1s);
  std::vector<std::string> each_once;
  for (int number = 0; number < contested_keys; ++number) {
    each_once.push_back(std::to_string(number));
    if (number % 2 == 1) static_cast<void>(table.begin({.key = each_once.back()}));
  }

  std::deque<child> processes;
  while (processes.size() < 3) processes.emplace_back(contender, std::vector{address()});
  for (const child& process : processes) ASSERT_EQ(process.line(), "ready");
  for (const child& process : processes) process.signal(SIGUSR1);
  for (child& process : processes) {
    EXPECT_EQ(process.line(), std::nullopt);
    EXPECT_EQ(process.wait(), 0);
  }
  EXPECT_EQ(user.charges(), each_once);
}

}  // namespace
}  // namespace durable::together
