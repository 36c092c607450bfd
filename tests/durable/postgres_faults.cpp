// A PostgreSQL server that restarts, hangs, or fails a transaction in each of its ways.
#ifdef INITDB

#include <atomic>
#include <csignal>
#include <future>
#include <set>
#include <thread>

#include "queue_fixture.hpp"
#include "seawall/seawall.hpp"
#include "waiting.hpp"

namespace durable {
namespace {

using namespace std::chrono_literals;
using seawall::redelivery_queue;
using seawall::store_errc;
using seawall::detail::sql_session;
using seawall::detail::transact;
using testing::ElementsAre;
using testing::HasSubstr;

class postgres_faults : public testing::Test {
 protected:
  /// Runs PL/pgSQL as each enqueue commits. `nextval('runs')` counts the times.
  void at_commit(const std::string& statements) const {
    user_connection(address).run(
        "CREATE SEQUENCE runs; CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " +
        statements +
        "; RETURN NULL; END $$; CREATE CONSTRAINT TRIGGER fault AFTER INSERT ON seawall_messages"
        " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fault()");
  }

  [[nodiscard]] seawall::store_error enqueue_error(const char* id = "a") const {
    return store_error_of([&] { queue.enqueue({.id = id}); });
  }

  const scratch_directory scratch;
  const std::string address = new_database("postgres", scratch);
  const seawall::store store = open_store(address);
  const redelivery_queue queue{store};
};

TEST_F(postgres_faults, a_restart_loses_nothing_and_the_store_reconnects) {
  const redelivery_queue idle(open_store(address));
  std::set<std::string> accepted;
  std::atomic<int> count = 0;
  auto writer = std::async(std::launch::async, [&] {
    return store_error_of([&] {
      for (;; ++count) {
        queue.enqueue({.id = std::to_string(count)});
        accepted.insert(std::to_string(count) + "1");
      }
    });
  });
  while (count < 20 && writer.wait_for(1ms) == std::future_status::timeout) {
  }
  shared_server().crash();
  EXPECT_EQ(writer.get().code(), store_errc::unavailable);
  const auto error = enqueue_error();
  EXPECT_EQ(error.code(), store_errc::unavailable);
  EXPECT_FALSE(error.maybe_applied());
  EXPECT_THAT(error.what(), HasSubstr("connection to server"));

  shared_server().start();
  EXPECT_GE(accepted.size(), 20U);
  EXPECT_THAT(deliver(idle), testing::IsSupersetOf(accepted));
  EXPECT_TRUE(queue.enqueue({.id = "a"}));
}

TEST_F(postgres_faults, a_link_lost_during_commit_leaves_the_write_in_doubt) {
  at_commit(
      "IF nextval('runs') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END IF");
  const auto error = enqueue_error();
  EXPECT_EQ(error.code(), store_errc::unavailable);
  EXPECT_TRUE(error.maybe_applied());
  EXPECT_EQ(error.verdict(), seawall::verdict::transient());
  EXPECT_THAT(error.what(), HasSubstr("may have taken effect"));
  EXPECT_TRUE(queue.enqueue({.id = "a"}));
}

TEST_F(postgres_faults, a_serialization_failure_or_deadlock_is_done_again_but_not_for_ever) {
  at_commit(
      "CASE nextval('runs') WHEN 1 THEN RAISE serialization_failure; WHEN 3 THEN NULL;"
      " ELSE RAISE deadlock_detected; END CASE");
  EXPECT_TRUE(queue.enqueue({.id = "a"}));
  const auto error = enqueue_error("b");
  EXPECT_EQ(error.code(), store_errc::busy);
  EXPECT_EQ(error.verdict(), seawall::verdict::again());
  EXPECT_THAT(user_connection(address).run("SELECT last_value FROM runs"), ElementsAre("8"));
  EXPECT_THAT(deliver(queue), ElementsAre("a1"));
}

TEST_F(postgres_faults, real_conflicts_neither_open_a_breaker_nor_spend_a_budget) {
  const seawall::fence_table fences(store);
  const auto policies =
      seawall::pipeline_builder("db").clock(std::make_shared<seawall::manual_clock>()).standard().build();
  user_connection user(address);
  user_connection rival(address);
  const auto write = [&](user_connection& on) {
    EXPECT_TRUE(fences.write(on.transaction(), "row", 1, [] {}));
  };
  int conflicts = 0;
  const auto transaction = [&](seawall::context& ctx) {
    user.run("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1");
    if (ctx.attempt() == 1) {
      rival.begin();
      write(rival);
      rival.run("COMMIT");
    }
    try {
      write(user);
    } catch (const seawall::store_error& error) {
      EXPECT_THAT(error.what(), HasSubstr("SQLSTATE 40001"));
      ++conflicts;
      user.run("ROLLBACK");
      ctx.report(error.verdict());
      throw;
    }
    user.run("COMMIT");
  };
  int committed = 0;
  for (int n = 0; n < 200; ++n)
    committed += policies.try_call(transaction, {.idempotent = false}).ok() ? 1 : 0;
  EXPECT_EQ(conflicts, 200);
  EXPECT_EQ(committed, 200);
}

TEST_F(postgres_faults, a_queue_that_the_statistics_do_not_know_is_not_read_whole_for_each_message) {
  user_connection user(address);
  const auto fill = [&](const std::string& name, int count) {
    user.run("INSERT INTO seawall_messages (queue, id, lane, priority, enqueued_at, subject) SELECT '" +
             name +
             "', n::text::bytea, 1, 1, extract(epoch FROM now()) * 1e9, (n % 50)::text::bytea"
             " FROM generate_series(1, " +
             std::to_string(count) + ") n");
  };
  user.run("ALTER TABLE seawall_messages SET (autovacuum_enabled = false)");
  fill("known", 5'000);
  user.run("VACUUM ANALYZE seawall_messages");
  {
    const redelivery_queue fresh(open_store(address));
    fresh.enqueue({.id = "first"});  // which counts the queue, once
    fill("default", 10'000);
    for (int n = 0; n < 20; ++n) fresh.enqueue({.id = "new" + std::to_string(n), .subject = "news"});
    EXPECT_EQ(fresh.deliver_due([](const seawall::message& /*due*/) {}, 20), 20U);
  }
  // A server process hands in its counts when it ends.
  const std::string counts_of = " FROM pg_stat_user_tables WHERE relid = 'seawall_messages'::regclass";
  await_row(address, "SELECT 1" + counts_of + " AND n_tup_upd >= 59");
  EXPECT_LT(std::stoi(user.run("SELECT seq_tup_read + idx_tup_fetch" + counts_of).at(0)), 10'000);
}

TEST_F(postgres_faults, a_full_disk_is_reported_as_that) {
  at_commit("RAISE disk_full USING MESSAGE = 'No space left on device'");
  const auto error = enqueue_error();
  EXPECT_STREQ(error.what(), "seawall: store full: PostgreSQL: No space left on device (SQLSTATE 53100)");
  EXPECT_EQ(queue.snapshot(), counts{});
}

TEST_F(postgres_faults, a_commit_that_was_a_rollback_is_an_error) {
  const auto spoil = [](sql_session& sql) {
    EXPECT_THROW(sql.execute("SELECT 1 / 0"), seawall::store_error);
  };
  EXPECT_THAT(store_error_of([&] { transact(store, spoil); }).what(), HasSubstr("rolled back"));
}

TEST_F(postgres_faults, a_transaction_has_its_own_settings_whatever_the_servers) {
  const auto lax =
      open_store(shared_server().address() +
                     " options='-csynchronous_commit=off -cdefault_transaction_isolation=serializable'",
                 nullptr, 60s + 400us);
  const auto settings = transact(lax, [](sql_session& sql) {
    return sql.query(
        "SELECT concat_ws(', ', current_setting('statement_timeout'), current_setting('synchronous_commit'),"
        " current_setting('transaction_isolation'))");
  });
  EXPECT_EQ(settings.at(0).columns.at(0).bytes, "60001ms, on, read committed");
  EXPECT_THROW(open_store(address, nullptr, 400us), std::invalid_argument);
}

TEST_F(postgres_faults, a_server_that_hangs_is_given_up) {
  pid_t backend = 0;
  const auto error = store_error_of([&] {
    transact(open_store(address, nullptr, 500ms), [&](sql_session& sql) {
      backend = static_cast<pid_t>(sql.query("SELECT pg_backend_pid()").at(0).columns.at(0).integer);
      kill(backend, SIGSTOP);
    });
  });
  ASSERT_GT(backend, 0);
  kill(backend, SIGCONT);
  EXPECT_THAT(error.what(), HasSubstr("did not answer in time"));
  EXPECT_TRUE(error.maybe_applied());
}

TEST_F(postgres_faults, a_thread_waits_only_so_long_for_a_connection) {
  const auto narrow = seawall::postgres_store(address, {.timeout = 100ms, .max_connections = 1});
  std::optional<store_errc> code;
  // The server may meanwhile end the idle transaction, which is not what is tested.
  seawall::detail::ignoring_exceptions([&] {
    transact(narrow, [&](sql_session&) {
      std::thread([&] {
        code = store_error_of([&] { transact(narrow, [](sql_session&) {}); }).code();
      }).join();
    });
  });
  EXPECT_EQ(code, store_errc::busy);
}

TEST_F(postgres_faults, a_role_that_cannot_create_tables_can_use_those_that_exist) {
  const std::string name = address.substr(address.rfind('=') + 1);
  user_connection(address).run(
      "CREATE ROLE " + name + " LOGIN; GRANT USAGE ON SCHEMA " + name + " TO " + name +
      "; GRANT SELECT, INSERT, UPDATE, DELETE ON seawall_schema, seawall_messages TO " + name);
  const redelivery_queue limited(open_store(address + " user=" + name));
  limited.enqueue({.id = "a", .subject = "s"});
  EXPECT_THAT(deliver(limited), ElementsAre("a1"));
}

}  // namespace
}  // namespace durable

#endif
