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
#include <utility>

#include "seawall/core/policy.hpp"
#include "seawall/detail/entropy.hpp"
#include "seawall/engine/call_machine.hpp"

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

inline bool lacks_key(const call_options* options) noexcept {
  return options == nullptr || options->idempotency_key.empty();
}

/// Inside this layer a call has a copy of its options, with a key. Its inner parts start from that.
struct idempotency_key_layer : pass_through {
  struct keyed_call {
    const call_options* given;
    call_options options;
  };

  using memory = keyed_call*;  ///< owned; null if the call came with a key

  static step enter(call_machine& call) {
    const call_options* const given = call.scope().options;
    const auto add_key = [&] {
      std::string key = new_idempotency_key();
      auto* const made = new keyed_call{given, given == nullptr ? call_options() : *given};
      made->options.idempotency_key = std::move(key);
      call.remembered<memory>() = made;
      call.scope().options = &made->options;
    };
    adopt(call, 0);
    return !lacks_key(given) || call.guarded(add_key) ? step::inward : step::outward;
  }

  static void adopt(call_machine& call, quick_note /*note*/) noexcept { call.remember(memory()); }

  static step leave(call_machine& call) {
    if (call.remembered<memory>() != nullptr) call.scope().options = call.remembered<memory>()->given;
    delete call.remembered<memory>();
    return step::outward;
  }
};

struct idempotency_key_rule {
  template <class R, class Find>
  using layer_type = idempotency_key_layer;

  static bool quick_enter(quick_call& call, quick_note& /*note*/) noexcept {
    return !lacks_key(call.options);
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
