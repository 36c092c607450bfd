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
// All strings may hold any bytes. Thread-safe, and handlers run under none of Seawall's locks. A fault throws
// `store_error`, and a bad argument `std::invalid_argument`.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seawall/detail/atomic.hpp"
#include "seawall/detail/function.hpp"
#include "seawall/durable/store.hpp"

namespace seawall {

struct idempotency_options {
  /// How long a request may run, or go without `renew`, before a duplicate may take it over.
  any_duration lease = std::chrono::seconds(60);

  /// How long a key is remembered after its result was saved, or its lease ended.
  any_duration retention = std::chrono::hours(24);
};

/// It refers to its strings.
struct keyed_request {
  static constexpr std::size_t max_scope_bytes = 255;
  static constexpr std::size_t max_key_bytes = 255;
  static constexpr std::size_t max_payload_bytes = std::size_t{1} << 20U;

  /// Whose key it is: the account, say. Without that, one client could be given another's result.
  std::string_view scope{};

  /// Not empty.
  std::string_view key{};

  /// Stored, and compared byte for byte. Pass a digest of one that is large or secret.
  std::string_view payload{};
};

/// A success or a failure: the table does not tell them apart.
struct saved_result {
  static constexpr std::size_t max_body_bytes = std::size_t{1} << 20U;

  int status = 0;
  std::string body{};

  friend bool operator==(const saved_result&, const saved_result&) = default;
};

/// The right to run a request and save its result. Any thread or process may use a copy.
struct idempotency_claim {
  std::string scope{};
  std::string key{};
  std::string owner{};  ///< unlike that of any other claim

  /// From 1. Above that, an earlier owner's lease ended, and it may have done any part of the work.
  int attempt = 0;
};

enum class idempotency_state : std::uint8_t {
  claimed = 1,  ///< from `begin`: do the work, and `save` its result
  ran,          ///< the handler ran, and its result is saved
  unsaved,      ///< the handler ran, but the claim was lost or released, or the store failed
  replayed,     ///< the result is that of an earlier run
  in_flight,    ///< another owner's lease is running (HTTP 409)
  mismatch,     ///< the key was used with another payload (HTTP 422)
};

[[nodiscard]] constexpr std::string_view to_string(idempotency_state state) noexcept {
  switch (state) {
    case idempotency_state::claimed: return "claimed";
    case idempotency_state::ran: return "ran";
    case idempotency_state::unsaved: return "unsaved";
    case idempotency_state::replayed: return "replayed";
    case idempotency_state::in_flight: return "in_flight";
    case idempotency_state::mismatch: return "mismatch";
  }
  return "unknown";
}

struct [[nodiscard]] idempotency_answer {
  idempotency_state state{};
  saved_result result{};       ///< if it ran, is unsaved or is replayed
  idempotency_claim claim{};   ///< if it is claimed, ran or is unsaved
  duration lease_left{};       ///< if it is in flight
  std::exception_ptr error{};  ///< if it is unsaved because the store failed
};

/// What a duplicate is thrown in place of the exception that ended the first run. It has up to 1,024 bytes
/// of that one's text.
class replayed_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Takes nothing or the `const idempotency_claim&`, and returns a `saved_result`.
template <class F>
concept request_handler = std::is_invocable_r_v<saved_result, F&> ||
                          std::is_invocable_r_v<saved_result, F&, const idempotency_claim&>;

class idempotency_table {
 public:
  /// Creates its table if need be, so make it outside any transaction.
  explicit idempotency_table(store where, const idempotency_options& options = {});

  /// The same table, for a caller who waits for the store only until `limit`. Once its `run` has started the
  /// handler, the limit no longer applies: a result that was not saved would be worked out again.
  [[nodiscard]] idempotency_table within(wait_limit limit) const {
    idempotency_table limited = *this;
    limited.store_ = detail::store_access::within(store_, std::move(limit));
    return limited;
  }

  /// `begin`, then the handler if the request is claimed, then `save`. What the handler throws is passed on,
  /// and is its result too: duplicates throw `replayed_error`. A rejection or a store's conflict is no
  /// result, and a duplicate runs the request again, unless the rejected call must not be repeated.
  template <request_handler F>
  idempotency_answer run(const keyed_request& request, F&& handler) const {
    return run_alone(request, erased(handler));
  }

  /// The same, all inside the user's transaction, so that the record and what the handler writes on that
  /// connection are committed together or not at all. A duplicate waits for the transaction to end. If the
  /// handler throws, its writes and the claim are undone. It must not renew or release the claim.
  template <request_handler F>
  idempotency_answer run(const open_transaction& open, const keyed_request& request, F&& handler) const {
    return run_inside(open, request, erased(handler));
  }

  /// Claims the request, or says why not. Throws `replayed_error` if its first run threw.
  idempotency_answer begin(const keyed_request& request) const;

  /// False, changing nothing, if the claim has been taken over, released or saved.
  [[nodiscard]] bool save(const idempotency_claim& claim, const saved_result& result) const;

  /// The same, inside the user's transaction. If it is false, roll that back.
  [[nodiscard]] bool save(const open_transaction& open, const idempotency_claim& claim,
                          const saved_result& result) const;

  /// Starts the claim's lease afresh. False when `save` would be.
  [[nodiscard]] bool renew(const idempotency_claim& claim) const;

  /// Gives up a claim that has had no effect, so that the next duplicate runs. False when `save` would be.
  bool release(const idempotency_claim& claim) const;

  /// Deletes the records that are past their retention, and returns how many. New requests do that too, a few
  /// at a time.
  std::size_t prune() const;

 private:
  using handler_function = shared_function<saved_result(const idempotency_claim&)>;

  /// It refers to `handler`.
  template <class F>
  static handler_function erased(F& handler) {
    if constexpr (std::is_invocable_r_v<saved_result, F&, const idempotency_claim&>) {
      return [&](const idempotency_claim& claim) -> saved_result { return handler(claim); };
    } else {
      return [&](const idempotency_claim& /*claim*/) -> saved_result { return handler(); };
    }
  }

  idempotency_answer run_alone(const keyed_request& request, const handler_function& handler) const;
  idempotency_answer run_inside(const open_transaction& open, const keyed_request& request,
                                const handler_function& handler) const;

  store store_;
  idempotency_options options_;
  std::shared_ptr<detail::atomic<unsigned>> claims_ = std::make_shared<detail::atomic<unsigned>>(0);
};

}  // namespace seawall

#ifndef SEAWALL_SEPARATE_COMPILATION
#include "seawall/durable/idempotency.ipp"
#endif
