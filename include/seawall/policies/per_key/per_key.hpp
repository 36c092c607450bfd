// One policy for each key, in a bounded table: a breaker for each host, or a limit for each tenant.
//
//     seawall::per_key<seawall::circuit_breaker> hosts({.open_for = 10s}, {.max_keys = 1000});
//     auto fetches = seawall::pipeline_builder("fetches").with(hosts).build();
//     fetches.call(get, {.key = "example.org"});
//
// A new key takes the place of one that has not been used lately, but never of one whose policy is busy or is
// holding calls back. If there is no other, the call is refused with `errc::table_full`.
#pragma once

#include <exception>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seawall/algorithms/key_table.hpp"
#include "seawall/core/policy.hpp"
#include "seawall/policies/adaptive_limiter/adaptive_limiter.hpp"
#include "seawall/policies/bulkhead/bulkhead.hpp"
#include "seawall/policies/circuit_breaker/circuit_breaker.hpp"
#include "seawall/policies/rate_limiter/rate_limiter.hpp"
#include "seawall/policies/throttler/throttler.hpp"

namespace seawall {

struct per_key_options {
  /// At most 1,000,000. The table takes about 140 bytes for each at once, and a policy's size when it is
  /// used.
  int max_keys = 1024;
};

struct per_key_snapshot {
  int keys = 0;
  int max_keys = 0;
  /// Keys whose breaker is open, whose limiter is not full, or that are being throttled.
  int holding_back = 0;
};

namespace detail {

/// `holds_back`: forgetting the policy would let calls through that it would refuse. `has_short_note`: its
/// quick note leaves the low half of the word free.
template <class P>
struct keyed_traits;

template <>
struct keyed_traits<circuit_breaker> {
  using options = circuit_breaker_options;
  static constexpr bool has_short_note = true;

  // Once its open time is over it would admit a probe. To keep it until one comes would be to keep it for
  // good.
  static bool holds_back(const circuit_breaker_snapshot& seen, const options& /*each*/) noexcept {
    return seen.forced || seen.unhealthy || seen.retry_after > duration::zero() || seen.probes > 0;
  }
};

template <>
struct keyed_traits<rate_limiter> {
  using options = rate_limit_options;
  static constexpr bool has_short_note = true;

  static bool holds_back(const rate_limiter_snapshot& seen, const options& each) noexcept {
    return seen.available < each.burst;
  }
};

template <>
struct keyed_traits<bulkhead> {
  using options = bulkhead_options;
  static constexpr bool has_short_note = true;

  static bool holds_back(const bulkhead_snapshot& seen, const options& each) noexcept {
    return seen.in_use >= each.max_concurrent;
  }
};

template <>
struct keyed_traits<adaptive_limiter> {
  using options = adaptive_limit_options;
  static constexpr bool has_short_note = false;

  static bool holds_back(const adaptive_limiter_snapshot& seen, const options& /*each*/) noexcept {
    return seen.in_use >= seen.limit;
  }
};

template <>
struct keyed_traits<throttler> {
  using options = throttle_options;
  static constexpr bool has_short_note = false;

  static bool holds_back(const throttler_snapshot& seen, const options& /*each*/) noexcept {
    return seen.pass_rate < 1;
  }
};

}  // namespace detail

/// `circuit_breaker`, `bulkhead`, `rate_limiter`, `adaptive_limiter` or `throttler`.
template <class P>
concept keyable = requires { typename detail::keyed_traits<P>::options; };

template <keyable P>
using options_of = typename detail::keyed_traits<P>::options;

namespace detail {

template <class P>
struct keyed_options {
  options_of<P> each;
  per_key_options table;
};

template <class P>
class keyed_rule {
 public:
  using state = state_of<P>;
  using index = std::uint32_t;

  keyed_rule(const keyed_options<P>& options, const std::shared_ptr<clock>& time)
      : table_((check(options), options.table.max_keys)), each_(options.each), time_(time) {
    check_not_null("per_key.clock", time != nullptr);
  }

  static void check(const keyed_options<P>& options) {
    check_between("per_key.max_keys", options.table.max_keys, 1, most_keys);
    state::check(options.each);
  }

  // A key that comes after the swap gets the new options, and one that came before is visited.
  SEAWALL_COLD void reconfigure(const options_of<P>& each) {
    state::check(each);
    options_of<P> old = each;  // a listener in it is destroyed under no lock
    const std::lock_guard one_at_a_time(reconfiguring_);
    {
      const std::lock_guard lock(each_mutex_);
      std::swap(each_, old);
    }
    std::exception_ptr error;
    table_.for_each([&](index entry) { return begin_change(entry); },
                    [&](state* changing) {
                      if (!error) error = exception_from([&] { changing->reconfigure(each); });
                      end_change();
                    });
    if (error) std::rethrow_exception(error);
  }

  /// Fills a new table with the policies of one of another size, those that hold calls back first.
  SEAWALL_COLD void go_on_from(const keyed_rule& earlier) {
    for (const bool holding_back : {true, false}) {
      const auto copy = [&](index entry) {
        const P& kept = earlier.policy(entry);
        if (table_.size() == table_.capacity() || earlier.holds_back(kept) != holding_back) return index{0};
        const auto none = [](const std::optional<P>&) { return false; };
        return table_.find_or_add(earlier.table_.key_of(entry), [&] { return std::optional<P>(kept); }, none);
      };
      earlier.table_.for_each(copy, [&](index added) {
        if (added != 0) unpin(added);
      });
    }
  }

  /// Zero if the table is full. The key is not too long.
  index pin(std::string_view key) {
    const auto expendable = [&](const std::optional<P>& policy) {
      if (policy_access::owners(*policy) != 1 || holds_back(*policy)) return false;
      const std::lock_guard lock(each_mutex_);
      if (&policy_access::rule(*policy) == changing_) evicted_in_change_ = policy;
      return true;
    };
    return table_.find_or_add(key, [&] { return make(); }, expendable);
  }

  SEAWALL_INLINE void unpin(index entry) noexcept { table_.unpin(entry); }

  [[nodiscard]] const P& policy(index entry) const noexcept { return *table_[entry]; }
  [[nodiscard]] state& rule(index entry) const noexcept { return policy_access::rule(policy(entry)); }

  SEAWALL_INLINE bool quick_enter(quick_call& call, quick_note& note) noexcept
    requires keyed_traits<P>::has_short_note
  {
    const index entry = table_.try_find(call.options == nullptr ? std::string_view() : call.options->key);
    if (entry == 0) return false;
    if (rule(entry).quick_enter(call, note)) [[likely]] {
      note |= entry;
      return true;
    }
    unpin(entry);
    return false;
  }

  SEAWALL_INLINE bool quick_leave(quick_call& call, quick_note note) noexcept
    requires keyed_traits<P>::has_short_note
  {
    if (!rule(entry_in(note)).quick_leave(call, note - entry_in(note))) return false;
    unpin(entry_in(note));
    return true;
  }

  static index entry_in(quick_note note) noexcept { return static_cast<index>(note); }

  [[nodiscard]] per_key_snapshot snapshot() const noexcept {
    per_key_snapshot seen{table_.size(), table_.capacity()};
    table_.for_each([&](index entry) { return holds_back(policy(entry)); },
                    [&](bool holding_back) { seen.holding_back += holding_back ? 1 : 0; });
    return seen;
  }

 private:
  // A change can run users' code, so it is made under no lock. A pin or a copy of the policy would keep new
  // keys out meanwhile, so whoever evicts that policy keeps it alive.
  state* begin_change(index entry) noexcept {
    const std::lock_guard lock(each_mutex_);
    return changing_ = &rule(entry);
  }

  void end_change() noexcept {
    std::optional<P> evicted;  // destroyed after the lock is released
    const std::lock_guard lock(each_mutex_);
    changing_ = nullptr;
    evicted.swap(evicted_in_change_);
  }

  [[nodiscard]] bool holds_back(const P& one) const noexcept {
    const auto seen = one.snapshot();
    const std::lock_guard lock(each_mutex_);
    return keyed_traits<P>::holds_back(seen, each_);
  }

  [[nodiscard]] std::optional<P> make() const {
    const std::lock_guard lock(each_mutex_);
    if constexpr (std::is_same_v<P, bulkhead>) {
      return P(each_);
    } else {
      return P(each_, time_);
    }
  }

  key_table<std::optional<P>> table_;
  options_of<P> each_;
  const std::shared_ptr<clock> time_;
  mutable std::mutex each_mutex_;  // guards `each_` and the next two
  state* changing_ = nullptr;
  std::optional<P> evicted_in_change_;
  std::mutex reconfiguring_;
};

}  // namespace detail

/// Copies share the table. Calls without a key share the entry for the empty one. Thread-safe.
template <keyable P>
class per_key : public detail::policy_handle<detail::keyed_rule<P>> {
 public:
  explicit per_key(const options_of<P>& each, const per_key_options& table = {},
                   const std::shared_ptr<clock>& time = real_clock())
      : detail::policy_handle<detail::keyed_rule<P>>(
            detail::share<detail::keyed_rule<P>>(detail::keyed_options<P>{each, table}, time)) {}

  /// The key's policy, made if need be. It stays in the table while a copy of it is held. Nothing if the key
  /// is too long, or the table is full.
  [[nodiscard]] std::optional<P> at(std::string_view key) const {
    const auto entry = key.size() > detail::longest_key ? 0 : this->rule().pin(key);
    if (entry == 0) return std::nullopt;
    std::optional<P> found = this->rule().policy(entry);
    this->rule().unpin(entry);
    return found;
  }

  /// Reconfigures each key's policy, and gives later keys these options. Bad ones throw, and change nothing.
  void reconfigure(const options_of<P>& each) const { this->rule().reconfigure(each); }

  /// Looks at every entry.
  [[nodiscard]] per_key_snapshot snapshot() const noexcept { return this->rule().snapshot(); }
};

}  // namespace seawall
