// A SQLite file and a PostgreSQL dump. Release 1.0.0 wrote the same rows to both, through its public classes.
// The claimed messages are those of workers that were ended inside their handlers.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <filesystem>
#include <seawall/adapters/postgres.hpp>
#include <seawall/adapters/sqlite.hpp>

#include "../servers.hpp"
#include "contents.hpp"

namespace release_1_0 {

using seawall::idempotency_state;

/// The lines that start with a backslash are for psql.
inline void restore_dump(const std::string& address) {
  std::ifstream dump = open_stored("store.postgres.sql");
  std::string statements;
  for (std::string line; std::getline(dump, line);) {
    if (!line.starts_with('\\')) statements += line + '\n';
  }
  run_on_postgres(address, statements);
}

/// Each test has a copy of its own.
class stored_in : public testing::TestWithParam<std::string> {
 protected:
  stored_in() {
    if (is_sqlite()) {
      address_ = scratch_.path / "store.sqlite";
      std::ofstream(address_, std::ios::binary) << open_stored("store.sqlite").rdbuf();
    } else {
      address_ = new_postgres_database();
      restore_dump(address_);
    }
  }

  [[nodiscard]] static bool is_sqlite() { return GetParam() == "sqlite"; }

  [[nodiscard]] seawall::store open() const {
    return is_sqlite() ? seawall::sqlite_store(address_, {.timeout = 1min, .sync = false, .clock = clock})
                       : seawall::postgres_store(address_, {.timeout = 1min, .clock = clock});
  }

  /// In a transaction of the user's, which is rolled back.
  [[nodiscard]] bool may_write(const seawall::fence_table& fences, const std::string& resource,
                               std::uint64_t token) const {
    const auto write = [&](auto* connection) {
      return fences.write(seawall::in_transaction(connection), resource, token, [] {});
    };
    if (!is_sqlite()) {
      const std::unique_ptr<PGconn, void (*)(PGconn*)> connection(PQconnectdb(address_.c_str()), PQfinish);
      PQclear(PQexec(connection.get(), "BEGIN"));
      return write(connection.get());
    }
    sqlite3* opened = nullptr;
    sqlite3_open(address_.c_str(), &opened);
    const std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection(opened, sqlite3_close);
    sqlite3_exec(opened, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr);
    return write(opened);
  }

  const std::shared_ptr<seawall::manual_clock> clock = clock_at_writing();

 private:
  scratch_directory scratch_;
  std::string address_;
};

INSTANTIATE_TEST_SUITE_P(release_1_0, stored_in, testing::Values("sqlite", "postgres"),
                         [](const auto& kind) { return kind.param; });

inline lines deliver(const seawall::redelivery_queue& queue) {
  lines seen;
  queue.deliver_due([&](const seawall::message& given) { seen.push_back(line_of(given)); });
  return seen;
}

/// Waiting, dead, delivered and superseded.
inline std::vector<std::size_t> counts_of(const seawall::redelivery_queue& queue) {
  const seawall::redelivery_snapshot seen = queue.snapshot();
  return {seen.waiting, seen.dead, seen.delivered, seen.superseded};
}

TEST_P(stored_in, each_message_is_delivered_whole_in_order_and_when_it_is_due) {
  const seawall::redelivery_queue queue(open());
  EXPECT_EQ(counts_of(queue), (std::vector<std::size_t>{8, 5, 1, 1}));
  EXPECT_EQ(deliver(queue),
            (lines{"high|urgent||high|1|0s", "newest|" + text + "|news|normal|1|0s",
                   "\0\xff id|"s + every_byte() + "|\0\xff subject|normal|1|0s"s, "low|||low|1|0s"}));
  clock->advance(29s);
  EXPECT_EQ(deliver(queue), lines());
  clock->advance(1s);
  EXPECT_EQ(deliver(queue), lines{"backing off|again||normal|2|0s"});
  clock->advance(29s);
  EXPECT_EQ(deliver(queue), lines());
  clock->advance(1s);  // the claims end, and one of them has been superseded
  EXPECT_EQ(deliver(queue), (lines{"claimed|held||normal|2|0s", "behind a claim|11|price|normal|1|0s"}));
  EXPECT_EQ(counts_of(queue), (std::vector<std::size_t>{0, 5, 8, 2}));

  EXPECT_EQ(deliver(seawall::redelivery_queue(open(), {.name = text})),
            lines{"high|of another queue||normal|1|0s"});
}

TEST_P(stored_in, ids_and_subjects_are_still_known) {
  const seawall::redelivery_queue queue(open());
  for (const char* id : {"delivered", "superseded", "claimed", "low", "dead, of age"}) {
    EXPECT_FALSE(queue.enqueue({.id = id})) << id;
  }
  EXPECT_TRUE(queue.enqueue({.id = "on news", .subject = "news"}));
  EXPECT_TRUE(queue.enqueue({.id = "on bytes", .subject = "\0\xff subject"s}));
  EXPECT_EQ(deliver(queue), (lines{"high|urgent||high|1|0s", "on news||news|normal|1|0s",
                                   "on bytes||\0\xff subject|normal|1|0s"s, "low|||low|1|0s"}));
}

TEST_P(stored_in, dead_letters_are_whole_and_can_be_replayed) {
  const seawall::redelivery_queue queue(open());
  const std::string crashed = "its worker died, or its handler outlasted the lease";
  const std::string judged = "the handler's result was judged ";
  const std::string permanent = "dead, permanent|" + every_byte() + '|' + text + "|high|1|";
  EXPECT_EQ(lines_of(queue.dead_letters()),
            (lines{"dead, crashed|poison||normal|1|-600s|crashed|-300s|" + crashed,
                   permanent + "-300s|permanent|-300s|" + judged + "permanent",
                   "dead, of age|late||normal|1|-300s|max_age|-300s|" + judged + "transient",
                   "dead, of attempts|tried||low|1|-300s|max_attempts|-300s|" + text,
                   "dead, outdated|old|news|normal|1|-300s|permanent|-300s|" + judged + "ignored"}));

  EXPECT_EQ(deliver(queue).size(), 4U);
  EXPECT_FALSE(queue.replay("dead, outdated"));
  EXPECT_TRUE(queue.purge("dead, outdated"));
  EXPECT_TRUE(queue.replay("dead, permanent"));
  EXPECT_EQ(deliver(queue), lines{permanent + "0s"});
  EXPECT_EQ(queue.replay_all(), 3U);
  EXPECT_EQ(deliver(queue).size(), 3U);
}

TEST_P(stored_in, finished_requests_are_replayed) {
  const seawall::idempotency_table requests(open());
  const std::string key = "\0\xff key"s;
  const seawall::idempotency_answer answer = requests.begin({text, key, every_byte()});
  EXPECT_EQ(answer.state, idempotency_state::replayed);
  EXPECT_TRUE((answer.result == seawall::saved_result{201, every_byte()}));
  EXPECT_EQ(requests.begin({text, key, "another payload"}).state, idempotency_state::mismatch);
  EXPECT_EQ(requests.begin({"", "empty", ""}).state, idempotency_state::replayed);
  try {
    static_cast<void>(requests.begin({"alice", "threw", "P"}));
    ADD_FAILURE() << "the error was not replayed";
  } catch (const seawall::replayed_error& error) {
    EXPECT_EQ(error.what(), text);
  }

  EXPECT_EQ(requests.prune(), 2U);  // "expired" and "released"
  clock->advance(24h - 1s);
  EXPECT_EQ(requests.begin({"", "empty", ""}).state, idempotency_state::replayed);
  clock->advance(1s);
  EXPECT_EQ(requests.begin({"", "empty", ""}).state, idempotency_state::claimed);
}

TEST_P(stored_in, unfinished_requests_go_on) {
  const seawall::idempotency_table requests(open());
  const auto begin = [&](const char* key) { return requests.begin({"alice", key, "P"}); };
  EXPECT_EQ(begin("running").state, idempotency_state::in_flight);
  EXPECT_EQ(begin("running").lease_left, 60s);
  EXPECT_EQ(begin("abandoned").claim.attempt, 2);
  EXPECT_EQ(begin("taken over, released").claim.attempt, 3);
  EXPECT_EQ(begin("released").claim.attempt, 1);
  EXPECT_EQ(begin("expired").claim.attempt, 1);

  const char* const owner =
      is_sqlite() ? "e7a49b93-3c0f-4002-8428-58a71025f03c" : "a67b4d28-bb27-4e93-87b2-1d6170ea5f45";
  EXPECT_TRUE(requests.save({"alice", "taken over", owner, 2}, {200, "at last"}));
  EXPECT_EQ(begin("taken over").result.body, "at last");
}

TEST_P(stored_in, leases_are_held_and_their_tokens_go_on_rising) {
  const seawall::lease_table leases(open());
  seawall::lease held = leases.current(text).value();
  EXPECT_EQ(held.holder, "\0\xff holder"s);
  EXPECT_EQ(held.token, 7U);
  EXPECT_EQ(held.deadline, clock->now() + 1min);
  EXPECT_FALSE(leases.acquire(text, "b", 1s));
  EXPECT_TRUE(leases.renew(held, 1s) && leases.release(held));
  EXPECT_EQ(leases.acquire(text, "b", 1s).value().token, 8U);
  EXPECT_EQ(leases.acquire("ended", "b", 1s).value().token, 2U);
  EXPECT_EQ(leases.acquire("released", "b", 1s).value().token, 3U);
}

TEST_P(stored_in, fences_refuse_lower_tokens) {
  const seawall::fence_table fences(open());
  EXPECT_EQ(fences.highest(text), 34U);
  EXPECT_EQ(fences.highest("highest"), UINT64_MAX);
  EXPECT_FALSE(may_write(fences, text, 33));
  EXPECT_TRUE(may_write(fences, text, 34));
  EXPECT_FALSE(may_write(fences, "highest", 35));
}

}  // namespace release_1_0
