// Gives each call that has no idempotency key one of its own, which all its attempts share.
//
//     auto payments = seawall::pipeline_builder("payments").idempotency_keys().retry().build();
//     payments.call([&](seawall::context& ctx) { return http.post("/charges", ctx.idempotency_key()); },
//                   {.idempotent = false});
//
// A call with a key is retried, hedged and failed over even if it is not idempotent. So adding this policy is
// a promise: every operation sends the key, and the server honours it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "seawall/core/policy.hpp"
#include "seawall/detail/entropy.hpp"

namespace seawall {

/// A version 4 UUID in lower case, from the operating system's randomness. Throws `std::system_error` if the
/// system has none to give.
[[nodiscard]] inline std::string new_idempotency_key() {
  std::array<std::uint32_t, 4> bits = detail::system_entropy();
  bits[1] = (bits[1] & 0xffff0fffU) | 0x00004000U;  // the version, and then the variant (RFC 9562, 5.4)
  bits[2] = (bits[2] & 0x3fffffffU) | 0x80000000U;
  std::string key = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  std::size_t digit = 0;
  for (char& c : key) {
    if (c == '-') continue;
    c = "0123456789abcdef"[(bits[digit / 8] >> (28 - digit % 8 * 4)) & 0xfU];
    ++digit;
  }
  return key;
}

namespace detail {

struct idempotency_key_rule {
  static bool is_needed(const call_options* options) noexcept {
    return options == nullptr || options->idempotency_key.empty();
  }

  static bool quick_enter(quick_call& call, quick_note& /*note*/) noexcept {
    return !is_needed(call.options);
  }
  static bool quick_leave(const quick_call& /*call*/, quick_note /*note*/) noexcept { return true; }
};

}  // namespace detail

/// Must be listed before any retry, hedge or failover.
class idempotency_keys : public detail::policy_handle<detail::idempotency_key_rule> {
 public:
  idempotency_keys() : policy_handle(detail::share<detail::idempotency_key_rule>()) {}
};

}  // namespace seawall
