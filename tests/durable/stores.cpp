// What every store must do for the features that are built on it.
#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <thread>

#include "fixture.hpp"

namespace durable {
namespace {

using namespace std::chrono_literals;
using seawall::store_errc;
using seawall::detail::sql_session;
using seawall::detail::transact;
using testing::ElementsAre;
using testing::HasSubstr;

OVER_STORES(stores);

seawall::store with_notes(seawall::store opened, int version = 1) {
  seawall::detail::require_schema(opened, "notes", version,
                                  {"CREATE TABLE notes (n BIGINT UNIQUE, body {bytes})"});
  return opened;
}

auto add_note(int number) {
  return [number](sql_session& sql) { return sql.execute("INSERT INTO notes (n) VALUES ($1)", {number}); };
}

std::vector<std::string> notes_at(const std::string& address) {
  return user_connection(address).run("SELECT n FROM notes ORDER BY n");
}

TEST_P(stores, values_come_back_unchanged) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  constexpr auto lowest = std::numeric_limits<std::int64_t>::min();
  transact(with_notes(open()), [&](sql_session& sql) {
    sql.execute("INSERT INTO notes VALUES ($2, $1)", {every_byte, lowest});
    sql.execute("INSERT INTO notes VALUES ($1, $2)", {1, std::string_view()});
    sql.execute("INSERT INTO notes VALUES ($1, $2)", {2, std::optional<std::string>()});
  });

  const auto rows =
      transact(open(), [](sql_session& sql) { return sql.query("SELECT * FROM notes ORDER BY n"); });
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_EQ(rows[0].columns.at(0).integer, lowest);
  EXPECT_EQ(rows[0].columns.at(1).bytes, every_byte);
  EXPECT_FALSE(rows[1].columns.at(1).is_null);
  EXPECT_TRUE(rows[2].columns.at(1).is_null);
}

TEST_P(stores, a_failed_transaction_leaves_nothing_and_the_store_goes_on) {
  const auto store = with_notes(open());
  const auto error = store_error_of(
      [&] { transact(store, [](sql_session& sql) { return add_note(1)(sql) + add_note(1)(sql); }); });
  EXPECT_EQ(error.code(), store_errc::failed);
  EXPECT_FALSE(error.maybe_applied());
  EXPECT_EQ(error.verdict(), seawall::verdict::permanent());
  EXPECT_EQ(transact(store, add_note(2)), 1);
  EXPECT_THAT(notes_at(address()), ElementsAre("2"));
}

TEST_P(stores, work_in_a_users_transaction_ends_as_that_does) {
  const auto store = with_notes(open());
  user_connection user(address());
  EXPECT_THAT(store_error_of([&] { transact(store, user.transaction(), add_note(1)); }).what(),
              HasSubstr("no open transaction"));

  user.begin();
  transact(store, user.transaction(), add_note(2));
  user.run("ROLLBACK");

  user.begin();
  transact(store, user.transaction(), add_note(3));
  const auto clash = [](sql_session& sql) { return add_note(4)(sql) + add_note(3)(sql); };
  EXPECT_THROW(transact(store, user.transaction(), clash), seawall::store_error);
  user.run("INSERT INTO notes (n) VALUES (5); COMMIT");
  EXPECT_THAT(notes_at(address()), ElementsAre("3", "5"));
}

TEST_P(stores, a_writer_that_is_kept_waiting_gives_up_as_busy) {
  const auto store = with_notes(open());
  user_connection user(address());
  user.begin();
  transact(store, user.transaction(), add_note(1));
  const auto error = store_error_of([&] { transact(open_store(address(), clock, 100ms), add_note(1)); });
  EXPECT_EQ(error.code(), store_errc::busy) << error.what();
  EXPECT_EQ(error.verdict(), seawall::verdict::not_sent());
}

TEST_P(stores, many_may_create_the_tables_at_once) {
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int n = 1; n <= 4; ++n)
      threads.emplace_back([this, n] { transact(with_notes(open()), add_note(n)); });
  }
  EXPECT_THAT(notes_at(address()), ElementsAre("1", "2", "3", "4"));
}

TEST_P(stores, a_newer_schema_is_refused) {
  with_notes(open(), 2);
  const auto error = store_error_of([&] { with_notes(open()); });
  EXPECT_EQ(error.code(), store_errc::newer_schema);
  EXPECT_THAT(error.what(), HasSubstr("the notes tables are of version 2, and this program knows version 1"));
  EXPECT_THAT(user_connection(address()).run("SELECT version FROM seawall_schema"), ElementsAre("2"));
}

TEST_P(stores, time_is_the_given_clocks_or_else_the_real_one) {
  const auto now = [](sql_session& sql) { return sql.now(); };
  const seawall::wall_time start = transact(open(), now);
  clock->advance(5s);
  EXPECT_EQ(transact(open(), now), start + 5s);
  clock->set_wall_time(start - 1h);
  clock->advance(1s);
  EXPECT_EQ(transact(open(), now), start - 1h + 1s);

  const auto before = std::chrono::system_clock::now() - 1s;
  const seawall::wall_time real = transact(open_store(address()), now);
  EXPECT_GE(real, before);
  EXPECT_LE(real, std::chrono::system_clock::now() + 1s);
}

}  // namespace
}  // namespace durable
