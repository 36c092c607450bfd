// A pool of PostgreSQL connections, and transactions that are done again when that is safe and may help.
#pragma once

#include <libpq-fe.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "seawall/adapters/postgres/session.hpp"
#include "seawall/detail/exceptions.hpp"
#include "seawall/durable/sql.hpp"
#include "seawall/durable/store_error.hpp"

namespace seawall::detail {

class postgres_database final : public sql_database {
 public:
  /// Connects once, so that a wrong address is reported at once.
  postgres_database(std::string address, duration timeout, int max_connections)
      : address_(std::move(address)),
        timeout_(timeout),
        begin_(begin_script(timeout)),
        free_(max_connections) {
    idle_.reserve(static_cast<std::size_t>(max_connections));
    idle_.push_back(connect());
  }

  void transact(sql_intent intent, sql_work work) override {
    using trouble = postgres_session::trouble;
    loan held(*this);
    for (int tries = 1;; ++tries) {
      const bool was_idle = held.link != nullptr;
      if (!was_idle) held.link = connect();
      // The server's timeout should fire first: it says more, and keeps the connection.
      postgres_session session(held.link.get(), timeout_ + std::chrono::seconds(1));
      bool committing = false;
      const std::exception_ptr error = exception_from([&] {
        session.run_script(begin_.c_str());
        work(session);
        committing = intent == sql_intent::write;
        session.commit(committing);
      });
      if (!error) return;

      const trouble met = session.take_trouble();
      if (met == trouble::none || met == trouble::redo) {
        ignoring_exceptions([&] { session.run_script("ROLLBACK"); });
      } else {
        held.link.reset();
      }
      // A connection from the pool may date from before a restart or a failover.
      const bool stale = was_idle && !committing && (met == trouble::link_lost || met == trouble::read_only);
      if (tries == max_tries || !(stale || met == trouble::redo)) std::rethrow_exception(error);
    }
  }

 private:
  static constexpr int max_tries = 5;

  struct finish {
    void operator()(PGconn* link) const noexcept { PQfinish(link); }
  };
  using connection = std::unique_ptr<PGconn, finish>;

  /// The right to one connection, which may not be open yet.
  struct loan : detail::pinned {
    explicit loan(postgres_database& from) : pool(from) {
      std::unique_lock lock(pool.mutex_);
      if (!pool.returned_.wait_for(lock, pool.timeout_, [&] { return pool.free_ > 0; })) {
        raise(store_error(store_errc::busy, "PostgreSQL: none of the store's connections came free in time"));
      }
      --pool.free_;
      if (pool.idle_.empty()) return;
      link = std::move(pool.idle_.back());
      pool.idle_.pop_back();
    }

    ~loan() {
      const std::lock_guard lock(pool.mutex_);
      if (link && PQtransactionStatus(link.get()) == PQTRANS_IDLE) pool.idle_.push_back(std::move(link));
      ++pool.free_;
      pool.returned_.notify_one();
    }

    postgres_database& pool;
    connection link;
  };

  // Timeouts are rounded up, since the server takes 0 for never. The second frees the locks of a client that
  // has hung. A commit must be durable whatever the server's default, but a stricter setting stays.
  static std::string begin_script(duration timeout) {
    const std::string ms = std::to_string(std::chrono::ceil<std::chrono::milliseconds>(timeout).count());
    return "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = " + ms +
           "; SET LOCAL idle_in_transaction_session_timeout = " + ms +
           "; SELECT set_config('synchronous_commit', 'on', true)"
           " WHERE current_setting('synchronous_commit') = 'off'";
  }

  [[nodiscard]] connection connect() const {
    const std::string seconds = std::to_string(std::chrono::ceil<std::chrono::seconds>(timeout_).count());
    // What the address says overrides what comes before it.
    const char* const keys[] = {"connect_timeout", "fallback_application_name", "dbname", nullptr};
    const char* const values[] = {seconds.c_str(), "seawall", address_.c_str(), nullptr};
    connection made(PQconnectdbParams(keys, values, 1));
    if (PQstatus(made.get()) != CONNECTION_OK || PQsetnonblocking(made.get(), 1) != 0) {
      raise(store_error(store_errc::unavailable, postgres_cause(PQerrorMessage(made.get()))));
    }
    // libpq would print the server's notices.
    PQsetNoticeProcessor(made.get(), [](void* /*state*/, const char* /*notice*/) {}, nullptr);
    return made;
  }

  const std::string address_;
  const duration timeout_;
  const std::string begin_;
  std::mutex mutex_;
  std::condition_variable returned_;
  int free_;
  std::vector<connection> idle_;
};

}  // namespace seawall::detail
