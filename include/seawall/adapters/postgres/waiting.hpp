// Waiting for a PostgreSQL server's answer, and asking it to stop. Neither waits long for a server that
// hangs.
#pragma once

#include <libpq-fe.h>
#include <poll.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <thread>

#include "seawall/core/parker.hpp"
#include "seawall/core/time.hpp"
#include "seawall/detail/atomic.hpp"
#include "seawall/detail/exceptions.hpp"
#include "seawall/durable/wait_limit.hpp"

namespace seawall::detail {

inline constexpr int most_postgres_connections = 1000;

enum class postgres_wait : std::uint8_t { answered, link_lost, silent, limit_reached };

/// Returns `answered` once `PQgetResult` will not block. `limit` may be null.
inline postgres_wait await_postgres(PGconn* connection, time_point give_up_at, const caller_limit* limit) {
  // libpq may take only half of a TLS record, and the socket does not show that the rest is waiting. So every
  // read is followed by another, and no sleep is long.
  for (bool just_read = false;;) {
    const int unsent = PQflush(connection);
    if (unsent < 0) return postgres_wait::link_lost;
    if (unsent == 0 && PQisBusy(connection) == 0) return postgres_wait::answered;
    if (limit != nullptr && limit->is_reached()) return postgres_wait::limit_reached;

    const duration left = until(std::chrono::steady_clock::now(), give_up_at);
    const duration sleep =
        just_read ? duration::zero() : smaller<duration>(left, caller_limit::poll_interval);
    pollfd link{PQsocket(connection), static_cast<short>(unsent != 0 ? POLLIN | POLLOUT : POLLIN), 0};
    const bool ready =
        poll(&link, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(sleep).count())) > 0;
    if (!ready && !just_read && left == duration::zero()) return postgres_wait::silent;
    if (PQconsumeInput(connection) == 0) return postgres_wait::link_lost;
    just_read = ready;
  }
}

/// A request that the server cancel what a connection is running. Closing the connection is not enough: a
/// server process that waits for a lock or a standby does not notice.
class postgres_cancellation {
 public:
  /// Does nothing the second time. `PQcancel` has no timeout, so it gets a thread that nobody waits for.
  void send(PGconn* connection) {
    if (request_) return;
    ignoring_exceptions([&] {
      request_ = std::make_shared<request>(connection);
      if (!request_->key || request_->others >= most_postgres_connections) return;
      std::thread([sent = request_] {
        char error[256];
        if (PQcancel(sent->key.get(), error, sizeof error) != 0) sent->delivery.complete();
      }).detach();
    });
  }

  /// Until it is delivered, it could hit the connection's next statement.
  [[nodiscard]] bool await_delivery(time_point give_up_at) const {
    if (!request_) return false;
    request_->delivery.park(give_up_at);
    return request_->delivery.completed();
  }

 private:
  struct request : pinned {
    explicit request(PGconn* connection) noexcept : key(PQgetCancel(connection), PQfreeCancel) {}
    ~request() { outstanding.fetch_sub(1); }

    static inline atomic<int> outstanding{0};

    const int others = outstanding.fetch_add(1);
    const std::unique_ptr<PGcancel, void (*)(PGcancel*)> key;
    parker delivery;
  };

  std::shared_ptr<request> request_;
};

}  // namespace seawall::detail
