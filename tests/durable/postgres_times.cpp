// Time passes while an operation waits in PostgreSQL, for a lock or in its commit.
#ifdef INITDB

#include <optional>
#include <string>

#include "waiting.hpp"

namespace durable::timing {
namespace {

using namespace std::chrono_literals;
using seawall::lease;
using state = seawall::idempotency_state;

constexpr seawall::keyed_request order{.key = "K"};

class postgres_times : public testing::Test {
 protected:
  /// Runs `operation`, which waits for the open transaction of `blocker` while `wait` passes.
  void held_up(seawall::duration wait, const std::function<void()>& operation) {
    in_background running(operation);
    await_waiters(address, 1);
    clock->advance(wait);
    blocker.run("ROLLBACK");
    EXPECT_EQ(running.ending(), "done");
  }

  void lock_rows(const std::string& table) { blocker.run("BEGIN; SELECT 1 FROM " + table + " FOR UPDATE"); }
  void lock_table(const std::string& table) { blocker.run("BEGIN; LOCK TABLE " + table); }

  void block_commits(const std::string& table) {
    blocker.run(
        "CREATE OR REPLACE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;"
        "CREATE CONSTRAINT TRIGGER slow_" +
        std::to_string(++triggers) + " AFTER INSERT OR UPDATE ON " + table +
        " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION slow()");
    blocker.run("BEGIN; SELECT pg_advisory_xact_lock(1)");
  }

  const scratch_directory scratch;
  const std::string address = new_database("postgres", scratch);
  const std::shared_ptr<seawall::manual_clock> clock = std::make_shared<seawall::manual_clock>();
  const seawall::store store = open_store(address, clock);
  const seawall::lease_table leases{store};
  const seawall::idempotency_table requests{store, {.lease = 1s, .retention = 2s}};
  user_connection blocker{address};
  int triggers = 0;
};

TEST_F(postgres_times, a_lease_that_ends_during_a_wait_is_not_renewed_released_or_reported) {
  lease held = leases.acquire("job", "a", 1s).value();
  lock_rows("seawall_leases");
  held_up(3s, [&] { EXPECT_FALSE(leases.renew(held, 1h)); });
  EXPECT_LE(held.deadline, clock->now());

  held = leases.acquire("job", "b", 1s).value();
  lock_rows("seawall_leases");
  held_up(3s, [&] { EXPECT_FALSE(leases.release(held)); });

  held = leases.acquire("job", "c", 1s).value();
  lock_table("seawall_leases");
  held_up(3s, [&] { EXPECT_FALSE(leases.current("job")); });
}

TEST_F(postgres_times, a_lease_runs_from_the_end_of_the_wait) {
  lease held = leases.acquire("job", "a", 10s).value();
  lock_rows("seawall_leases");
  held_up(3s, [&] { EXPECT_TRUE(leases.renew(held, 1s)); });
  EXPECT_EQ(held.deadline, clock->now() + 1s);
  EXPECT_EQ(leases.current("job").value().deadline, held.deadline);

  clock->advance(1s);
  lock_rows("seawall_leases");
  held_up(3s, [&] { held = leases.acquire("job", "b", 1s).value(); });
  EXPECT_EQ(held.deadline, clock->now() + 1s);
  EXPECT_FALSE(leases.acquire("job", "c", 1s));
}

TEST_F(postgres_times, a_lease_that_a_slow_commit_has_used_up_is_not_held) {
  lease held = leases.acquire("job", "a", 1s).value();
  block_commits("seawall_leases");
  held_up(3s, [&] { EXPECT_FALSE(leases.renew(held, 1s)); });
  block_commits("seawall_leases");
  held_up(3s, [&] { EXPECT_FALSE(leases.acquire("job", "b", 1s)); });
}

TEST_F(postgres_times, a_claim_has_its_whole_lease_after_waiting_for_a_rival_or_its_commit) {
  blocker.begin();
  static_cast<void>(requests.run(blocker.transaction(), order, [] { return seawall::saved_result{}; }));
  held_up(3s, [&] { EXPECT_EQ(requests.begin(order).state, state::claimed); });
  EXPECT_EQ(requests.begin(order).lease_left, 1s);

  block_commits("seawall_idempotency");
  held_up(3s, [&] { EXPECT_EQ(requests.begin({.key = "slow"}).state, state::claimed); });
  EXPECT_EQ(requests.begin({.key = "slow"}).lease_left, 1s);
}

TEST_F(postgres_times, a_claim_is_renewed_saved_and_judged_by_the_time_after_the_wait) {
  const seawall::idempotency_claim first = requests.begin(order).claim;
  lock_rows("seawall_idempotency");
  held_up(3s, [&] { EXPECT_TRUE(requests.renew(first)); });
  EXPECT_EQ(requests.begin(order).lease_left, 1s);

  seawall::idempotency_claim second;
  lock_table("seawall_idempotency");
  held_up(1s, [&] { second = requests.begin(order).claim; });
  EXPECT_EQ(second.attempt, 2);

  lock_rows("seawall_idempotency");
  held_up(3s, [&] { EXPECT_TRUE(requests.save(second, {})); });
  EXPECT_EQ(requests.begin(order).state, state::replayed);
}

}  // namespace
}  // namespace durable::timing

#endif
