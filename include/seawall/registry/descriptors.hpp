// What a registry does with a policy, with the policy's type erased. All of it follows from kinds.hpp.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "seawall/metrics/policy_kinds.hpp"
#include "seawall/pipeline/kinds.hpp"

namespace seawall::detail {

using shown_state = std::map<std::string, std::string>;

/// `options` and `handle` point at a kind's options and at its public class.
struct erased_kind {
  std::string_view name;
  std::size_t index;  ///< in `described_options`
  bool stands_in_pipelines;
  const type_mark* handle_type;
  void (*check)(const void* options);
  /// `earlier` is the policy that it replaces, or null. It is not changed, but the two may share state.
  shared_object (*make)(const void* options, const std::shared_ptr<clock>& time, const void* earlier);
  bool (*can_become)(const void* before, const void* after);
  void (*reconfigure)(const void* handle, const void* options);
  void (*show)(const void* handle, shown_state& into);
  std::string (*objection)(const void* options, const configured_pipeline_options& handle);
  /// Null if it takes none.
  shared_object (*with_budget)(const void* options, const void* budget) = nullptr;

  // Null for a budget, and for a cache, which has these only once it has a type.
  slot (*state)(const void* handle) = nullptr;
  const policy_kind* metrics = nullptr;
};

class state_writer {
 public:
  explicit state_writer(shown_state& into) noexcept : into_(into) {}

  void operator()(const char* key, std::string_view value) { into_[key] = value; }
  void operator()(const char* key, bool value) { into_[key] = value ? "true" : "false"; }
  void operator()(const char* key, int value) { into_[key] = std::to_string(value); }
  void operator()(const char* key, std::int64_t value) { into_[key] = std::to_string(value); }
  void operator()(const char* key, double value) { into_[key] = to_text(value).data(); }

  void operator()(const char* key, duration value) {
    const duration step =
        value < std::chrono::seconds(1) ? std::chrono::microseconds(1) : std::chrono::milliseconds(1);
    into_[key] = to_text(value - value % step).data();
  }

 private:
  shown_state& into_;
};

template <class Options>
class kind_functions {
  using about = described<Options>;
  using policy = typename about::policy;

  static const Options& options_at(const void* options) noexcept {
    return *static_cast<const Options*>(options);
  }
  static const policy& policy_at(const void* handle) noexcept { return *static_cast<const policy*>(handle); }

  static constexpr bool keeps_state = requires { &policy::reconfigure; };
  static constexpr bool is_table = requires(Options& options) { options.each; };

  static shared<policy> make_afresh(const Options& options,
                                    [[maybe_unused]] const std::shared_ptr<clock>& time) {
    if constexpr (is_table) {
      return share<policy>(options.each, options.table, time);
    } else if constexpr (std::is_constructible_v<policy, const Options&, const std::shared_ptr<clock>&>) {
      return share<policy>(options, time);
    } else {
      return share<policy>(options);
    }
  }

  static shared_object make(const void* options, const std::shared_ptr<clock>& time,
                            [[maybe_unused]] const void* earlier) {
    shared<policy> made = make_afresh(options_at(options), time);
    if constexpr (requires { &state_of<policy>::go_on_from; }) {
      if (earlier != nullptr) policy_access::rule(*made).go_on_from(policy_access::rule(policy_at(earlier)));
    }
    return made;
  }

  // A rule that is costly to make has a `check` of its own.
  static void check(const void* options) {
    if constexpr (requires { state_of<policy>::check(options_at(options)); }) {
      state_of<policy>::check(options_at(options));
    } else {
      make(options, real_clock(), nullptr);
    }
  }

  static bool can_become(const void* before, const void* after) {
    return keeps_state && about::can_become(options_at(before), options_at(after));
  }

  static void reconfigure([[maybe_unused]] const void* handle, [[maybe_unused]] const void* options) {
    if constexpr (is_table) {
      policy_at(handle).reconfigure(options_at(options).each);
    } else if constexpr (requires { &state_of<policy>::reload; }) {
      policy_access::rule(policy_at(handle)).reload(options_at(options));
    } else if constexpr (keeps_state) {
      policy_at(handle).reconfigure(options_at(options));
    }
  }

  static void show(const void* handle, shown_state& into) {
    state_writer line(into);
    about::show(line, policy_at(handle));
  }

  static std::string objection(const void* options, const configured_pipeline_options& handle) {
    return about::objection(options_at(options), handle);
  }

  template <class... All>
  static constexpr std::size_t index_in(options_list<All...> /*all*/) noexcept {
    static_assert((std::is_same_v<Options, All> || ...), "list these options in described_options");
    return first_set({std::is_same_v<Options, All>...});
  }

 public:
  static constexpr erased_kind table() noexcept {
    erased_kind kind{about::name,
                     index_in(described_options()),
                     about::stands_in_pipelines,
                     &type_tag<policy>,
                     &check,
                     &make,
                     &can_become,
                     &reconfigure,
                     &show,
                     &objection};
    if constexpr (built_in_policy<policy>) {
      kind.metrics = &kind_of<state_of<policy>>;
      kind.state = [](const void* handle) -> slot { return policy_access::state(policy_at(handle)); };
    }
    if constexpr (requires(Options& options) { options.budget; }) {
      kind.with_budget = [](const void* options, const void* budget) -> shared_object {
        shared<Options> paying = share<Options>(options_at(options));
        paying->budget = *static_cast<const retry_budget*>(budget);
        return paying;
      };
    }
    return kind;
  }
};

template <class Options>
inline constexpr erased_kind erased_kind_of = kind_functions<Options>::table();

template <class Options>
constexpr bool is_kind(const erased_kind& kind) noexcept {
  return kind.index == erased_kind_of<Options>.index;
}

}  // namespace seawall::detail
