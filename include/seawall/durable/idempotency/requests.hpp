// What an `idempotency_table` is asked, and what it answers. All strings may hold any bytes.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

#include "seawall/core/time.hpp"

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

}  // namespace seawall
