// SQLite's write-ahead log, with another connection writing at the worst moments of a checkpoint.
#include <sqlite3.h>

#include <filesystem>
#include <functional>
#include <string>
#include <utility>

#include "fixture.hpp"

namespace durable::logging {
namespace {

/// While this lives, SQLite's files are the usual ones, but call these once each.
class checkpoint_hooks {
 public:
  static inline std::function<void()> before_checkpoint;
  static inline std::function<void()> after_reading_header;  ///< only if another connection has changed it

  checkpoint_hooks() {
    hooked_.zName = "hooked";
    hooked_.xOpen = open;
    sqlite3_vfs_register(&hooked_, 1);
  }
  checkpoint_hooks(const checkpoint_hooks&) = delete;
  checkpoint_hooks& operator=(const checkpoint_hooks&) = delete;

  ~checkpoint_hooks() {
    before_checkpoint = after_reading_header = nullptr;
    sqlite3_vfs_unregister(&hooked_);
    sqlite3_vfs_register(usual(), 1);
  }

 private:
  static constexpr int checkpoint_lock = 1;

  static sqlite3_vfs* usual() { return sqlite3_vfs_find("unix"); }

  static void call_once(std::function<void()>& hook) {
    if (hook) std::exchange(hook, nullptr)();
  }

  static int open(sqlite3_vfs* /*hooked*/, const char* name, sqlite3_file* file, int flags, int* got) {
    static const sqlite3_io_methods* plain = nullptr;
    static sqlite3_io_methods methods;
    const int status = usual()->xOpen(usual(), name, file, flags, got);
    if (status != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0) return status;
    plain = std::exchange(file->pMethods, &methods);
    methods = *plain;
    methods.xShmLock = [](sqlite3_file* same, int lock, int count, int how) {
      if (lock == checkpoint_lock && (how & SQLITE_SHM_LOCK) != 0) call_once(before_checkpoint);
      return plain->xShmLock(same, lock, count, how);
    };
    methods.xUnfetch = [](sqlite3_file* same, sqlite3_int64 offset, void* page) {
      call_once(after_reading_header);
      return plain->xUnfetch(same, offset, page);
    };
    return status;
  }

  sqlite3_vfs hooked_ = *usual();
};

/// More than a thousand pages, so that its commit is followed by a checkpoint.
void enqueue_much(const seawall::redelivery_queue& queue, const std::string& prefix, int megabytes) {
  std::vector<seawall::message> batch;
  while (std::ssize(batch) < megabytes)
    batch.push_back({.id = prefix + std::to_string(batch.size()), .payload = std::string(1 << 20, 'x')});
  queue.enqueue_all(batch);
}

TEST(sqlite_log, a_write_that_would_start_it_afresh_during_a_checkpoint_loses_nothing) {
  const scratch_directory scratch;
  const std::string path = scratch.path / "store.db";
  std::size_t notes = 0;
  {
    const checkpoint_hooks hooks;
    const seawall::redelivery_queue queue(open_store(path));
    user_connection other(path);
    other.run("PRAGMA busy_timeout = 0; PRAGMA wal_autocheckpoint = 0; CREATE TABLE notes (n BIGINT)");
    const auto try_to_write = [&] {
      if (!seawall::detail::exception_from([&] { other.run("INSERT INTO notes VALUES (1)"); })) ++notes;
    };
    checkpoint_hooks::before_checkpoint = [&] {
      try_to_write();
      other.run("PRAGMA wal_checkpoint");
      checkpoint_hooks::after_reading_header = try_to_write;
    };
    enqueue_much(queue, "a", 5);
    ASSERT_FALSE(checkpoint_hooks::before_checkpoint);
    checkpoint_hooks::after_reading_header = nullptr;
    try_to_write();
    enqueue_much(queue, "b", 6);
  }
  user_connection later(path);
  EXPECT_THAT(later.run("PRAGMA integrity_check"), testing::ElementsAre("ok"));
  EXPECT_EQ(later.run("SELECT n FROM notes").size(), notes);
  EXPECT_EQ(later.run("SELECT seq FROM seawall_messages").size(), 11U);
}

TEST(sqlite_log, it_does_not_grow_for_ever) {
  const scratch_directory scratch;
  const seawall::redelivery_queue queue(open_store(scratch.path / "store.db"));
  for (const char* const round : {"a", "b", "c"}) enqueue_much(queue, round, 5);
  EXPECT_LT(std::filesystem::file_size(scratch.path / "store.db-wal"), 6U << 20U);
}

}  // namespace
}  // namespace durable::logging
