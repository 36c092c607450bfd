// The server's side of idempotency keys: runs a request once for each scope and key, and gives duplicates
// the saved result.
//
//     const seawall::idempotency_table charges(store);
//     const auto answer = charges.run({.scope = account, .key = key, .payload = body},
//                                     [&] { return seawall::saved_result{201, charge(body)}; });
//
// If an owner dies, or outlasts its lease, a duplicate runs the request again. Only work that is committed in
// one transaction with its result happens exactly once.
//
// Thread-safe, and handlers run under none of Seawall's locks. A fault throws `store_error`, and a bad
// argument `std::invalid_argument`.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/check.hpp"
#include "seawall/durable/delivery.hpp"
#include "seawall/durable/idempotency/records.hpp"
#include "seawall/policies/idempotency_keys/idempotency_keys.hpp"

namespace seawall {

/// Takes nothing or the `const idempotency_claim&`, and returns a `saved_result`.
template <class F>
concept request_handler = std::is_invocable_r_v<saved_result, F&> ||
                          std::is_invocable_r_v<saved_result, F&, const idempotency_claim&>;

class idempotency_table {
 public:
  /// Creates its table if need be, so make it outside any transaction.
  explicit idempotency_table(store where, const idempotency_options& options = {})
      : store_(std::move(where)), options_(options) {
    detail::check_positive("idempotency.lease", options.lease);
    detail::check_positive("idempotency.retention", options.retention);
    records::create(store_);
  }

  /// The same table, for a caller who waits for the store only until `limit`. Once its `run` has started the
  /// handler, the limit no longer applies: a result that was not saved would be worked out again.
  [[nodiscard]] idempotency_table within(wait_limit limit) const {
    return with_store(detail::store_access::within(store_, std::move(limit)));
  }

  /// `begin`, then the handler if the request is claimed, then `save`. What the handler throws is passed on,
  /// and is its result too: duplicates throw `replayed_error`. A rejection or a store's conflict is no
  /// result, and a duplicate runs the request again, unless the rejected call must not be repeated.
  template <request_handler F>
  idempotency_answer run(const keyed_request& request, F&& handler) const {
    idempotency_answer answer = begin(request);
    if (answer.state != idempotency_state::claimed) return answer;
    const idempotency_table patient = with_store(detail::store_access::without_limit(store_));
    if (const std::exception_ptr error = detail::exception_from([&] { handle(handler, answer); })) {
      detail::ignoring_exceptions([&] { patient.end_with_error(answer.claim, error); });
      std::rethrow_exception(error);
    }
    // The work is done, and a fault of the store must not hide that.
    bool saved = false;
    answer.error = detail::exception_from([&] { saved = patient.save(answer.claim, answer.result); });
    answer.state = saved ? idempotency_state::ran : idempotency_state::unsaved;
    return answer;
  }

  /// The same, all inside the user's transaction, so that the record and what the handler writes on that
  /// connection are committed together or not at all. A duplicate waits for the transaction to end. If the
  /// handler throws, its writes and the claim are undone. It must not renew or release the claim.
  template <request_handler F>
  idempotency_answer run(const open_transaction& open, const keyed_request& request, F&& handler) const {
    check(request);
    return detail::transact(store_, open, [&](detail::sql_session& sql) {
      idempotency_answer answer = records(sql, options_).claim(request, new_idempotency_key());
      if (answer.state != idempotency_state::claimed) return answer;
      sql.terms.limit = nullptr;
      handle(handler, answer);
      const records table(sql, options_);
      const bool saved = table.save(answer.claim, detail::record_state::returned, answer.result);
      if (!saved) detail::raise(store_error(store_errc::failed, "the handler undid its request's claim"));
      prune_now_and_then(table);
      answer.state = idempotency_state::ran;
      return answer;
    });
  }

  /// Claims the request, or says why not. Throws `replayed_error` if its first run threw.
  idempotency_answer begin(const keyed_request& request) const {
    check(request);
    const std::shared_ptr<clock> time = detail::store_access::local_clock(store_);
    for (;;) {
      // Duplicates only read, and so wait for no writer.
      const auto look_up = [&](const records& table) { return table.look_up(request); };
      if (auto known = with_records(look_up, detail::sql_intent::read)) return std::move(*known);
      const std::string owner = new_idempotency_key();
      time_point claimed_at;
      idempotency_answer answer = with_records([&](const records& table) {
        idempotency_answer made = table.claim(request, owner);
        claimed_at = time->now();
        prune_now_and_then(table);
        return made;
      });
      // A slow commit may have used up the lease, and a duplicate may have taken over already.
      const bool was_slow = detail::until(claimed_at, time->now()) >= options_.lease / 2;
      if (answer.state != idempotency_state::claimed || !was_slow || renew(answer.claim)) return answer;
    }
  }

  /// False, changing nothing, if the claim has been taken over, released or saved.
  [[nodiscard]] bool save(const idempotency_claim& claim, const saved_result& result) const {
    check(result);
    return with_records(
        [&](const records& table) { return table.save(claim, detail::record_state::returned, result); });
  }

  /// The same, inside the user's transaction. If it is false, roll that back.
  [[nodiscard]] bool save(const open_transaction& open, const idempotency_claim& claim,
                          const saved_result& result) const {
    check(result);
    return detail::transact(store_, open, [&](detail::sql_session& sql) {
      return records(sql, options_).save(claim, detail::record_state::returned, result);
    });
  }

  /// Starts the claim's lease afresh. False when `save` would be.
  [[nodiscard]] bool renew(const idempotency_claim& claim) const {
    return with_records([&](const records& table) { return table.renew(claim); });
  }

  /// Gives up a claim that has had no effect, so that the next duplicate runs. False when `save` would be.
  bool release(const idempotency_claim& claim) const {
    return with_records([&](const records& table) { return table.release(claim, false); });
  }

  /// Deletes the records that are past their retention, and returns how many. New requests do that too, a few
  /// at a time.
  std::size_t prune() const {
    std::size_t total = 0;
    for (std::int64_t deleted = prune_batch; deleted >= prune_batch;) {
      deleted = with_records([](const records& table) { return table.prune(prune_batch); });
      total += static_cast<std::size_t>(deleted);
    }
    return total;
  }

 private:
  using records = detail::idempotency_records;

  // Four times as many as were added, so that a backlog drains.
  static constexpr unsigned claims_between_prunes = 16;
  static constexpr std::int64_t prune_batch = 64;

  static void check(const keyed_request& request) {
    detail::check_size("request.scope", request.scope, 0, keyed_request::max_scope_bytes);
    detail::check_size("request.key", request.key, 1, keyed_request::max_key_bytes);
    detail::check_size("request.payload", request.payload, 0, keyed_request::max_payload_bytes);
  }

  static void check(const saved_result& result) {
    detail::check_size("result.body", result.body, 0, saved_result::max_body_bytes);
  }

  template <class F>
  static void handle(F& handler, idempotency_answer& answer) {
    if constexpr (std::is_invocable_r_v<saved_result, F&, const idempotency_claim&>) {
      answer.result = handler(std::as_const(answer.claim));
    } else {
      answer.result = handler();
    }
    check(answer.result);
  }

  template <class Body>
  std::invoke_result_t<const Body&, const records&> with_records(
      const Body& body, detail::sql_intent intent = detail::sql_intent::write) const {
    return detail::transact(
        store_, [&](detail::sql_session& sql) { return body(records(sql, options_)); }, intent);
  }

  [[nodiscard]] idempotency_table with_store(store where) const {
    idempotency_table changed = *this;
    changed.store_ = std::move(where);
    return changed;
  }

  /// What becomes of a claim whose handler has thrown.
  enum class ending : std::uint8_t { save_error, release, keep_lease };

  static ending ending_for(const std::exception_ptr& error) {
    const auto of_store = [](const store_error& why) {
      return why.verdict().kind() == verdict_kind::again ? ending::release : ending::save_error;
    };
    const auto of_call = [](const rejected_error& why) {
      // Another run could repeat an effect that has no key, or would be refused just the same.
      const bool only_once = detail::has_fact(detail::rejected_access::judged(why), detail::fact::only_once);
      if (only_once || why.code() == errc::key_too_long) return ending::save_error;
      // A call that may still be under way is given the time that a dead owner's is.
      return why.maybe_applied() ? ending::keep_lease : ending::release;
    };
    return detail::visit_exception<rejected_error>(
        error, of_call, detail::visit_exception<store_error>(error, of_store, ending::save_error));
  }

  void end_with_error(const idempotency_claim& claim, const std::exception_ptr& error) const {
    const ending chosen = ending_for(error);
    if (chosen == ending::keep_lease) return;
    const saved_result result{.body = detail::error_text(error)};
    with_records([&](const records& table) {
      return chosen == ending::release ? table.release(claim, true)
                                       : table.save(claim, detail::record_state::threw, result);
    });
  }

  void prune_now_and_then(const records& table) const {
    if (claims_->fetch_add(1, detail::relaxed) % claims_between_prunes != 0) return;
    static_cast<void>(table.prune(prune_batch));
  }

  store store_;
  idempotency_options options_;
  std::shared_ptr<detail::atomic<unsigned>> claims_ = std::make_shared<detail::atomic<unsigned>>(0);
};

}  // namespace seawall
