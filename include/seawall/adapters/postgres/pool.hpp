// A store's connections to the primary server. Thread-safe.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "seawall/adapters/postgres/values.hpp"
#include "seawall/core/parker.hpp"
#include "seawall/detail/setting.hpp"

namespace seawall::detail {

struct postgres_connection {
  std::unique_ptr<PGconn, c_deleter<PQfinish>> link;
  bool is_new = true;  ///< it has begun no transaction
};

class postgres_pool : pinned {
 public:
  /// The right to one connection, which may not be open yet.
  struct loan : detail::pinned {
    /// `limit` may be null.
    loan(std::shared_ptr<postgres_pool> from, const caller_limit* limit)
        : pool(std::move(from)), connection(pool->take(limit)) {}
    ~loan() { pool->give_back(std::move(connection)); }

    const time_point asked_at = std::chrono::steady_clock::now();
    const std::shared_ptr<postgres_pool> pool;
    postgres_connection connection;
  };

  /// Connects once, so that a wrong address is reported at once.
  postgres_pool(std::string address, duration timeout, int max_connections)
      : address_(std::move(address)), timeout_(timeout), free_(max_connections) {
    idle_.reserve(static_cast<std::size_t>(max_connections));
    idle_.push_back(connect());
  }

  /// Only libpq's blocking call moves on from a host that hangs. So for a caller with a limit it runs on
  /// another thread, which shares the loan. If the caller leaves, the connection still joins the pool.
  static void open(const std::shared_ptr<loan>& held, const caller_limit* limit) {
    const auto fill = [held] { held->connection = held->pool->connect_for(*held); };
    if (limit == nullptr) return fill();

    struct progress {
      std::exception_ptr error;
      parker done;
    };
    const auto attempt = std::make_shared<progress>();
    std::thread([fill, attempt] {
      attempt->error = exception_from(fill);
      attempt->done.complete();
    }).detach();
    while (!attempt->done.completed()) {
      limit->check();
      attempt->done.park(std::chrono::steady_clock::now() + caller_limit::poll_interval);
    }
    if (attempt->error) std::rethrow_exception(attempt->error);
  }

  /// What has ended one connection has likely ended the others, and each would take a timeout to find out.
  void close_idle() {
    const std::lock_guard lock(mutex_);
    idle_.clear();
  }

  /// Whether a connection that has reached `server` may be used. The newest connection says which server is
  /// the primary, so that a store never works on an old primary and its successor side by side.
  [[nodiscard]] bool accepts(postgres_connection& connection, std::string_view server) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(connection.is_new, false)) server_ = server;
    return server_ == server;
  }

 private:
  postgres_connection take(const caller_limit* limit) {
    const time_point give_up_at = after(std::chrono::steady_clock::now(), timeout_);
    std::unique_lock lock(mutex_);
    const auto has_free = [&] { return free_ > 0; };
    if (!wait_within(limit, returned_, lock, give_up_at, has_free)) {
      raise(store_error(store_errc::busy, "PostgreSQL: none of the store's connections came free in time"));
    }
    --free_;
    if (idle_.empty()) return {};
    postgres_connection taken = std::move(idle_.back());
    idle_.pop_back();
    return taken;
  }

  void give_back(postgres_connection used) noexcept {
    const std::lock_guard lock(mutex_);
    if (used.link && PQtransactionStatus(used.link.get()) == PQTRANS_IDLE) idle_.push_back(std::move(used));
    ++free_;
    returned_.notify_one();
  }

  // Those who stood in line while a connect hung do not each wait for one of their own.
  [[nodiscard]] postgres_connection connect_for(const loan& held) {
    if (hung_until_.get() > held.asked_at) {
      raise(store_error(store_errc::unavailable, "PostgreSQL: the server did not take a connection in time"));
    }
    const time_point began = std::chrono::steady_clock::now();
    return try_or_handle([&] { return connect(); },
                         [&]() -> postgres_connection {
                           const time_point now = std::chrono::steady_clock::now();
                           if (now - began >= timeout_ / 2) hung_until_.set(now);
                           resume_unwinding();
                         });
  }

  // A primary that is read-only has been fenced off, if the address names one that is not. Otherwise this
  // role may only read, as for a dashboard.
  [[nodiscard]] postgres_connection connect() const {
    postgres_connection made = try_connect("primary");
    if (!is_open(made)) {
      raise(store_error(store_errc::unavailable, postgres_cause(PQerrorMessage(made.link.get()))));
    }
    const char* const read_only = PQparameterStatus(made.link.get(), "default_transaction_read_only");
    if (read_only != nullptr && std::string_view(read_only) == "on") {
      if (postgres_connection writable = try_connect("read-write"); is_open(writable)) return writable;
    }
    return made;
  }

  [[nodiscard]] postgres_connection try_connect(const char* wanted) const {
    const std::string seconds = std::to_string(std::chrono::ceil<std::chrono::seconds>(timeout_).count());
    // What the address says overrides what comes before it.
    const char* const keys[] = {"connect_timeout", "fallback_application_name", "target_session_attrs",
                                "dbname", nullptr};
    const char* const values[] = {seconds.c_str(), "seawall", wanted, address_.c_str(), nullptr};
    postgres_connection made;
    made.link.reset(PQconnectdbParams(keys, values, 1));
    // libpq would print the server's notices.
    PQsetNoticeProcessor(made.link.get(), [](void* /*state*/, const char* /*notice*/) {}, nullptr);
    PQsetnonblocking(made.link.get(), 1);
    return made;
  }

  static bool is_open(const postgres_connection& made) noexcept {
    return PQstatus(made.link.get()) == CONNECTION_OK && PQisnonblocking(made.link.get()) != 0;
  }

  const std::string address_;
  const duration timeout_;
  setting<time_point> hung_until_{time_point::min()};  ///< when a slow connect last failed
  std::mutex mutex_;
  std::condition_variable returned_;
  int free_;
  std::vector<postgres_connection> idle_;
  std::string server_;
};

}  // namespace seawall::detail
