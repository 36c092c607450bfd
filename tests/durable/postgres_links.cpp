// Links to PostgreSQL that go silent, or carry large TLS records.
#ifdef INITDB

#include <stop_token>
#include <string>

#include "relay.hpp"
#include "waiting.hpp"

namespace durable::linking {
namespace {

using namespace std::chrono_literals;
using seawall::redelivery_queue;
using seawall::detail::sql_session;
using seawall::detail::transact;
using testing::HasSubstr;

class postgres_links : public testing::Test {
 protected:
  /// A queue whose store has four idle connections.
  [[nodiscard]] redelivery_queue open_four(seawall::duration timeout) const {
    const seawall::store store = open_store(network.to(address), nullptr, timeout);
    std::function<void(int)> hold = [&](int more) {
      if (more > 0) transact(store, [&](sql_session& /*sql*/) { hold(more - 1); });
    };
    await("four connections", [&] { return !seawall::detail::exception_from([&] { hold(4); }); });
    return redelivery_queue(store);
  }

  /// How an enqueue ends that is cancelled once `is_stuck()`.
  static std::string cancelled_enqueue(const redelivery_queue& queue, const std::function<bool()>& is_stuck) {
    std::stop_source stop;
    in_background enqueue([&] { queue.within(stop.get_token()).enqueue({.id = "cancelled"}); });
    await("the enqueue", is_stuck);
    stop.request_stop();
    return enqueue.ending();
  }

  const scratch_directory scratch;
  const std::string address = new_database("postgres", scratch);
  relay network{shared_server(), relay::speaks::plainly};
};

TEST_F(postgres_links, one_call_waits_to_find_that_the_idle_connections_are_silent) {
  const redelivery_queue queue = open_four(1s);
  network.silence_open_links();
  EXPECT_THAT(store_error_of([&] { queue.enqueue({.id = "a"}); }).what(),
              HasSubstr("did not answer in time"));
  EXPECT_TRUE(queue.enqueue({.id = "a"}));
}

TEST_F(postgres_links, an_impatient_caller_finds_that_too) {
  const redelivery_queue queue = open_four(60s);
  network.silence_open_links();
  EXPECT_EQ(cancelled_enqueue(queue, [&] { return network.has_lost_bytes(); }), "seawall: cancelled");
  EXPECT_TRUE(queue.enqueue({.id = "cancelled"}));
}

TEST_F(postgres_links, a_cancel_or_connect_that_hangs_holds_no_caller_and_those_in_line_wait_for_one) {
  const seawall::store store =
      seawall::postgres_store(network.to(address), {.timeout = 3s, .max_connections = 1});
  const redelivery_queue queue(store);
  network.silence_all_links();
  EXPECT_EQ(cancelled_enqueue(queue, [&] { return network.has_lost_bytes(); }), "seawall: cancelled");
  await("the request to cancel", [&] { return network.opened() == 2; });
  // Its connect goes on, and has the store's only place.
  EXPECT_EQ(cancelled_enqueue(queue, [&] { return network.opened() == 3; }), "seawall: cancelled");
  EXPECT_THROW(queue.enqueue({.id = "a"}), seawall::store_error);
  EXPECT_EQ(network.opened(), 3);
}

TEST_F(postgres_links, a_users_silent_connection_is_cut_so_that_it_cannot_commit) {
  const redelivery_queue queue(open_store(address));
  user_connection user(network.to(address));
  user.begin();
  network.silence_open_links();
  std::stop_source stop;
  in_background enqueue([&] { queue.within(stop.get_token()).enqueue(user.transaction(), {.id = "a"}); });
  await("the enqueue", [&] { return network.has_lost_bytes(); });
  stop.request_stop();
  EXPECT_EQ(enqueue.ending(), "seawall: cancelled");
  EXPECT_THROW(user.run("COMMIT"), std::runtime_error);
}

// Each reply is two records, and the second overflows what is left of libpq's buffer. A stall would last
// until the server ended the idle transaction.
TEST_F(postgres_links, a_reply_in_large_tls_records_does_not_stall) {
  const relay proxy(shared_server(), relay::speaks::tls);
  const seawall::store store = open_store(proxy.to(address), nullptr, 10s);
  for (const int size : {5'800, 6'100, 6'400}) {
    int runs = 0;
    transact(store, [&](sql_session& sql) {
      ++runs;
      EXPECT_EQ(sql.query("SELECT repeat('x', $1::int) FROM generate_series(1, 5)", {size}).size(), 5U);
    });
    ASSERT_EQ(runs, 1) << size;
  }
}

}  // namespace
}  // namespace durable::linking

#endif
