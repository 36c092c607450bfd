// Statements on one PostgreSQL connection, be it a store's or the user's. It leaves no state on the
// connection beyond the transaction, not even a prepared statement.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "seawall/adapters/postgres/values.hpp"
#include "seawall/core/parker.hpp"
#include "seawall/detail/atomic.hpp"

namespace seawall::detail {

// Waiting for a PostgreSQL server's answer, and asking it to stop. Neither waits long for a server that
// hangs.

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
    explicit request(PGconn* connection) noexcept : key(PQgetCancel(connection)) {}
    ~request() { outstanding.fetch_sub(1); }

    static inline atomic<int> outstanding{0};

    const int others = outstanding.fetch_add(1);
    const std::unique_ptr<PGcancel, c_deleter<PQfreeCancel>> key;
    parker delivery;
  };

  std::shared_ptr<request> request_;
};

class postgres_session final : public sql_session {
 public:
  /// Why the latest statement failed, as far as that decides what to do next.
  enum class trouble : std::uint8_t {
    none,
    redo,
    link_lost,
    read_only,
    no_answer,  ///< within `patience`
    abandoned,  ///< no answer within `grace`
  };

  /// The server has `patience` to answer a statement, and `grace` once the caller's limit is reached. After
  /// that the link is cut, which ends the transaction.
  postgres_session(PGconn* connection, duration patience, duration grace) noexcept
      : connection_(connection), patience_(patience), grace_(grace) {}

  sql_result run(sql_text statement, sql_values values) override {
    check_limit();
    const postgres_parameters given(values);
    const std::string text = postgres_statement(connection_, statement, terms.schema);
    const int sent =
        PQsendQueryParams(connection_, text.c_str(), static_cast<int>(values.size()), given.types.data(),
                          given.values.data(), given.lengths.data(), given.formats.data(), 1);
    return postgres_rows(answer(sent, step::work).get());
  }

  void control(sql_text statement) override { run_script(statement.text); }

  /// As `control`, for several statements in one round trip. Returns the last one's rows, which must be text.
  std::vector<sql_row> run_script(const char* statements) {
    return postgres_rows(answer(PQsendQuery(connection_, statements), step::control).get()).rows;
  }

  /// Only a transaction that `wrote` can be left in doubt.
  void commit(bool wrote) {
    const result done = answer(PQsendQuery(connection_, "COMMIT"), wrote ? step::commit : step::control);
    // The server reports success for a transaction that had failed, and tells the truth only in the tag.
    if (std::string_view(PQcmdStatus(done.get())) != "COMMIT") {
      raise(store_error(store_errc::failed, "PostgreSQL: the transaction had failed, and was rolled back"));
    }
  }

  void lock(std::string_view name) override {
    execute("SELECT pg_advisory_xact_lock($1)", {stable_hash(name)});
  }

  // Not to_regclass, whose cache may not have heard of a table that was made while this waited for a lock. A
  // table that is hidden, and that we may not read, is somebody else's.
  [[nodiscard]] std::vector<std::string> schemas_with(std::string_view table) override {
    std::vector<std::string> found;
    for (sql_row& row : query(R"(
      SELECT nspname FROM unnest(CASE WHEN length($2) = 0 THEN current_schemas(false)
        ELSE ARRAY[convert_from($2, pg_client_encoding())::name] END) WITH ORDINALITY AS path (nspname, place)
      JOIN pg_namespace USING (nspname) JOIN pg_class ON relnamespace = pg_namespace.oid
      WHERE relname = convert_from($1, 'UTF8')::name
        AND (length($2) > 0 OR pg_table_is_visible(pg_class.oid) OR has_table_privilege(pg_class.oid, 'SELECT'))
      ORDER BY place)",
                              {table, terms.schema})) {
      row.read(found.emplace_back());
    }
    return found;
  }

  // IF NOT EXISTS would ask for the right to create a schema, even if it is there.
  void create_schema() override {
    if (terms.schema.empty() ||
        query_one("SELECT 1 FROM pg_namespace WHERE nspname = convert_from($1, pg_client_encoding())::name",
                  {terms.schema})) {
      return;
    }
    const std::string text = "CREATE SCHEMA " + quoted_identifier(connection_, terms.schema);
    answer(PQsendQuery(connection_, text.c_str()), step::work);
  }

  [[nodiscard]] bool in_transaction() const noexcept override {
    return PQtransactionStatus(connection_) == PQTRANS_INTRANS;
  }

  [[nodiscard]] trouble take_trouble() noexcept { return std::exchange(trouble_, trouble::none); }

 private:
  /// At the caller's limit, work is cancelled. The other steps are brief, and are left to finish if they can.
  enum class step : std::uint8_t { work, control, commit };

  using result = std::unique_ptr<PGresult, c_deleter<PQclear>>;

  wall_time database_time() override {
    const auto since_1970 = query_value("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint");
    return wall_time(std::chrono::microseconds(since_1970.value()));
  }

  static bool is_ok(const result& done) noexcept {
    const ExecStatusType status = PQresultStatus(done.get());
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
  }

  // The last result of what was sent. Throws for the first that failed.
  result answer(int sent, step kind) {
    const bool commits = kind == step::commit;
    if (sent == 0) fail(nullptr, commits);
    result kept;
    // The server's own timeout is no help when it or the network hangs, nor while COMMIT waits for a standby.
    postgres_wait ended = collect(kept, after(std::chrono::steady_clock::now(), patience_), terms.limit);
    if (ended == postgres_wait::limit_reached) ended = wind_down(kept, kind);
    if (ended == postgres_wait::silent) {
      postgres_cancellation().send(connection_);
      cut_link(trouble::no_answer);
      raise(store_error(store_errc::unavailable, "PostgreSQL: the server did not answer in time", commits));
    }
    if (ended == postgres_wait::link_lost && is_ok(kept)) kept.reset();
    if (!is_ok(kept)) fail(kept.get(), commits);
    return kept;
  }

  postgres_wait collect(result& kept, time_point give_up_at, const caller_limit* limit) {
    for (;;) {
      const postgres_wait ended = await_postgres(connection_, give_up_at, limit);
      if (ended != postgres_wait::answered) return ended;
      result next(PQgetResult(connection_));
      if (!next) return ended;
      if (!kept || is_ok(kept)) kept = std::move(next);
    }
  }

  // Returns only if a step that is left to finish has ended. A COMMIT is never cancelled and then believed:
  // the server stops waiting for its standby, and reports success.
  postgres_wait wind_down(result& kept, step kind) {
    const time_point give_up_at = after(std::chrono::steady_clock::now(), grace_);
    postgres_cancellation cancellation;
    if (kind == step::work) cancellation.send(connection_);
    const postgres_wait ended = collect(kept, give_up_at, nullptr);
    if (kind != step::work && ended != postgres_wait::silent) return ended;
    if (ended != postgres_wait::answered || !cancellation.await_delivery(give_up_at)) {
      cancellation.send(connection_);
      cut_link(trouble::abandoned);
    }
    terms.limit->give_up(kind == step::commit);
  }

  // The connection may be the user's, so it is not ours to close. This way they cannot commit half our work.
  void cut_link(trouble why) noexcept {
    trouble_ = why;
    shutdown(PQsocket(connection_), SHUT_RDWR);
  }

  [[noreturn]] void fail(const PGresult* error, bool commits) {
    const std::string_view state = postgres_state(error);
    const bool link_lost = PQstatus(connection_) != CONNECTION_OK;
    if (link_lost) {
      trouble_ = trouble::link_lost;
    } else if (asks_for_redo(state)) {
      trouble_ = trouble::redo;
    } else if (state == "25006") {
      trouble_ = trouble::read_only;
    }
    // Only the primary message: the details may quote a row, and so a payload.
    const char* const primary = PQresultErrorField(error, PG_DIAG_MESSAGE_PRIMARY);
    std::string cause = postgres_cause(primary != nullptr ? primary : PQerrorMessage(connection_));
    if (!state.empty()) cause.append(" (SQLSTATE ").append(state).append(")");
    // Only a server that is still there to say so has surely not committed.
    const store_error made(postgres_errc(state, link_lost), cause, commits && (link_lost || state.empty()));
    raise(!link_lost && asks_for_redo(state) ? judged_as(verdict::again(), made) : made);
  }

  PGconn* connection_;
  duration patience_;
  duration grace_;
  trouble trouble_ = trouble::none;
};

}  // namespace seawall::detail
