// The redelivery queue on SQLite, against its three targets. Usage: seawall_store_bench [FOLDER]
// The databases are made in FOLDER, by default the current one, which should be on a real disk. Things that
// are compared take turns, and the median of each is reported.
#include <sqlite3.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "seawall/adapters/sqlite.hpp"

namespace {

namespace fs = std::filesystem;

constexpr int rounds = 9;

/// Random ids, as UUIDs are, so that the index on them is written all over. 200 bytes of payload.
std::vector<seawall::message> make_messages(std::size_t count) {
  static seawall::detail::random_stream random(1);
  std::vector<seawall::message> made(count);
  for (seawall::message& each : made) {
    each.id = std::to_string(random.next()) + std::to_string(random.next() >> 12U);
    each.payload.assign(200, 'x');
  }
  return made;
}

class timings {
 public:
  template <class Work>
  void measure(std::size_t count, Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    each_.push_back(taken.count() / static_cast<double>(count));
  }

  /// Microseconds for each message.
  [[nodiscard]] double median() {
    std::sort(each_.begin(), each_.end());
    return each_.at(each_.size() / 2);
  }

 private:
  std::vector<double> each_;
};

/// One prepared INSERT for each commit, into a table that has no index.
class bare_table {
 public:
  bare_table(const fs::path& file, bool sync) {
    sqlite3* connection = nullptr;
    const int opened = sqlite3_open(file.c_str(), &connection);
    connection_.reset(connection);
    expect(SQLITE_OK, opened);
    const std::string setup = std::string("PRAGMA journal_mode = WAL; PRAGMA synchronous = ") +
                              (sync ? "FULL; PRAGMA fullfsync = ON" : "NORMAL") +
                              "; CREATE TABLE bare (id BLOB, payload BLOB)";
    expect(SQLITE_OK, sqlite3_exec(connection, setup.c_str(), nullptr, nullptr, nullptr));
    sqlite3_stmt* insert = nullptr;
    expect(SQLITE_OK, sqlite3_prepare_v2(connection, "INSERT INTO bare VALUES (?, ?)", -1, &insert, nullptr));
    insert_.reset(insert);
  }

  void insert(const seawall::message& row) {
    sqlite3_bind_blob64(insert_.get(), 1, row.id.data(), row.id.size(), SQLITE_STATIC);
    sqlite3_bind_blob64(insert_.get(), 2, row.payload.data(), row.payload.size(), SQLITE_STATIC);
    expect(SQLITE_DONE, sqlite3_step(insert_.get()));
    sqlite3_reset(insert_.get());
  }

 private:
  void expect(int wanted, int status) const {
    if (status != wanted) throw std::runtime_error(sqlite3_errmsg(connection_.get()));
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> insert_{nullptr, sqlite3_finalize};
};

const char* judge(bool met) {
  return met ? "met" : "MISSED";
}

void enqueue_cost(const fs::path& folder, bool sync) {
  const std::string mode = sync ? "_sync.db" : ".db";
  bare_table bare(folder / ("bare" + mode), sync);
  const seawall::redelivery_queue queue(seawall::sqlite_store(folder / ("single" + mode), {.sync = sync}));
  const seawall::redelivery_queue batched(seawall::sqlite_store(folder / ("batched" + mode), {.sync = sync}));
  timings inserts;
  timings singles;
  timings batches;
  for (int round = 0; round < rounds; ++round) {
    const auto batch = make_messages(1000);
    // Enough for the queue to have a checkpoint in each round.
    const auto some = std::span(batch).first(sync ? 300 : 1000);
    inserts.measure(some.size(), [&] {
      for (const auto& each : some) bare.insert(each);
    });
    singles.measure(some.size(), [&] {
      for (const auto& each : some) queue.enqueue(each);
    });
    batches.measure(batch.size(), [&] { batched.enqueue_all(batch); });
  }
  const double ratio = singles.median() / inserts.median();
  const double rate = 1e6 / batches.median();
  std::printf("  bare insert                 %8.1f us\n", inserts.median());
  std::printf("  enqueue                     %8.1f us  %5.2f x bare (at most 1.5: %s)\n", singles.median(),
              ratio, judge(ratio <= 1.5));
  std::printf("  enqueue_all, 1,000 a batch  %8.1f us  %5.2f x bare, %.0f a second (at least 20,000: %s)\n",
              batches.median(), batches.median() / inserts.median(), rate, judge(rate >= 20'000));
}

seawall::redelivery_queue filled_queue(const fs::path& file, std::size_t waiting, bool sync) {
  seawall::redelivery_queue queue(seawall::sqlite_store(file, {.sync = sync}));
  for (std::size_t held = queue.snapshot().waiting; held < waiting; held += 10'000) {
    queue.enqueue_all(make_messages(std::min<std::size_t>(waiting - held, 10'000)));
  }
  return queue;
}

void delivery_cost(const fs::path& folder, bool sync) {
  const auto small = filled_queue(folder / "small.db", 100'000, sync);
  const auto large = filled_queue(folder / "large.db", 1'000'000, sync);
  const auto deliver = [](timings& into, const seawall::redelivery_queue& queue) {
    into.measure(100, [&] {
      for (int pass = 0; pass < 10; ++pass) {
        if (queue.deliver_due([](const seawall::message&) {}, 10) != 10)
          throw std::logic_error("too few were due");
      }
    });
  };
  timings of_small;
  timings of_large;
  for (int round = 0; round < rounds; ++round) {
    deliver(of_small, small);
    deliver(of_large, large);
  }
  const double ratio = of_large.median() / of_small.median();
  std::printf("  delivery, 100,000 waiting   %8.1f us\n", of_small.median());
  std::printf("  delivery, 1,000,000 waiting %8.1f us  %5.2f x that (at most 1.5: %s)\n", of_large.median(),
              ratio, judge(ratio <= 1.5));
}

}  // namespace

int main(int count, char** words) {
  std::string folder = fs::path(count > 1 ? words[1] : ".") / "store_bench.XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    std::perror(folder.c_str());
    return 1;
  }
  int status = 0;
  try {
    for (const bool sync : {true, false}) {
      std::printf("Redelivery on SQLite %s, sync = %s\n", sqlite3_libversion(),
                  sync ? "true (the default)" : "false");
      enqueue_cost(folder, sync);
      delivery_cost(folder, sync);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
  fs::remove_all(folder);
  return status;
}
