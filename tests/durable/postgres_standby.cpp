// A PostgreSQL primary with a streaming standby, and the two changing places.
#ifdef INITDB

#include <stop_token>
#include <string>

#include "waiting.hpp"

namespace durable::replicated {
namespace {

using namespace std::chrono_literals;
using seawall::lease_table;
using seawall::redelivery_queue;
using seawall::store_errc;
using seawall::detail::sql_session;
using seawall::detail::transact;
using testing::ElementsAre;
using testing::HasSubstr;

class postgres_standby : public testing::Test {
 protected:
  postgres_standby() {
    const redelivery_queue queue(open_store(primary.address()));
    const lease_table leases(open_store(primary.address()));
    await_row(standby.address(), "SELECT 1 FROM pg_class WHERE relname = 'seawall_leases'");
  }

  static std::string naming(const postgres_server& first, const postgres_server& second) {
    return first.address() + " host='" + first.home().string() + "," + second.home().string() + "'";
  }

  static std::vector<std::string> ids_at(const postgres_server& server) {
    return user_connection(server.address())
        .run("SELECT encode(id, 'escape') FROM seawall_messages ORDER BY id");
  }

  void set_on_primary(const std::string& name, const std::string& value) const {
    user_connection admin(primary.address());
    admin.run("ALTER SYSTEM SET " + name + " = '" + value + "'");
    admin.run("SELECT pg_reload_conf()");
    await_row(primary.address(), "SELECT 1 WHERE current_setting('" + name + "') = '" + value + "'");
  }

  void promote() const { user_connection(standby.address()).run("SELECT pg_promote()"); }

  postgres_server primary{shared_server(), postgres_server::copy_as::primary};
  postgres_server standby{primary, postgres_server::copy_as::standby};
};

TEST_F(postgres_standby, the_primary_is_used_before_and_after_the_two_change_places) {
  const redelivery_queue standby_first(open_store(naming(standby, primary)));
  const redelivery_queue primary_first(open_store(naming(primary, standby)));
  standby_first.enqueue({.id = "a"});
  EXPECT_THAT(ids_at(primary), ElementsAre("a"));

  // A standby may be behind, so it is not even read.
  for (const char* const wanted : {"", " target_session_attrs=any"}) {
    const auto error = store_error_of([&] { lease_table{open_store(standby.address() + wanted)}; });
    EXPECT_EQ(error.code(), store_errc::unavailable) << error.what();
  }

  primary.stop();
  promote();
  primary.follow(standby);
  primary.start();
  standby_first.enqueue({.id = "b"});
  primary_first.enqueue({.id = "c"});
  EXPECT_THAT(ids_at(standby), ElementsAre("a", "b", "c"));
}

TEST_F(postgres_standby, an_old_primary_is_left_once_the_new_one_is_met_or_it_turns_read_only) {
  const seawall::store standby_first = open_store(naming(standby, primary));
  const redelivery_queue queue(standby_first);
  const lease_table primary_first(open_store(naming(primary, standby)));
  promote();

  // The inner transaction opens a second connection, and the first is next in line.
  transact(standby_first, [&](sql_session& /*sql*/) { queue.enqueue({.id = "a"}); });
  queue.enqueue({.id = "b"});
  EXPECT_THAT(ids_at(standby), ElementsAre("a", "b"));

  ASSERT_TRUE(lease_table(standby_first).acquire("job", "new", 1h));
  set_on_primary("default_transaction_read_only", "on");
  await("the new primary's answer", [&] { return primary_first.current("job").has_value(); });
  EXPECT_TRUE(primary_first.acquire("another", "new", 1h));

  // With no other to turn to, it can still be read.
  const redelivery_queue dashboard(open_store(primary.address()));
  EXPECT_EQ(dashboard.snapshot().waiting, 0U);
  EXPECT_EQ(store_error_of([&] { dashboard.enqueue({.id = "c"}); }).code(), store_errc::unavailable);
}

TEST_F(postgres_standby, a_commit_that_waits_for_it_is_cancelled_and_never_taken_for_done) {
  const std::string waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
  const std::string none_waiting = waiting + " HAVING count(*) = 0";
  const redelivery_queue patient(open_store(primary.address()));
  const redelivery_queue hasty(open_store(primary.address(), nullptr, 1s));
  set_on_primary("synchronous_standby_names", "*");
  await_row(primary.address(), "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'");
  standby.stop();
  // Commits wait only once the checkpointer has read the setting.
  user_connection(primary.address()).run("CHECKPOINT");

  const auto error = store_error_of([&] { hasty.enqueue({.id = "a"}); });
  EXPECT_TRUE(error.maybe_applied()) << error.what();
  await_row(primary.address(), none_waiting);

  // The primary has "a" now, but saying so would promise that the standby has it.
  for (const char* const id : {"a", "b"}) {
    std::stop_source stop;
    in_background enqueue([&] { patient.within(stop.get_token()).enqueue({.id = id}); });
    await_row(primary.address(), waiting);
    stop.request_stop();
    EXPECT_THAT(enqueue.ending(), HasSubstr("cancelled (an attempt may have taken effect)"));
    await_row(primary.address(), none_waiting);
  }

  set_on_primary("synchronous_standby_names", "");
  EXPECT_FALSE(patient.enqueue({.id = "a"}));
}

}  // namespace
}  // namespace durable::replicated

#endif
