// Pipelines described by data, and the checks that such a description must pass.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "seawall/registry/policy_entry.hpp"

namespace seawall {

/// Stands for the entry of `configuration::shared` that has this name.
struct use_shared {
  std::string name;
};

/// One policy: any policy's options, such as `retry_options{...}`, or a `use_shared`.
class policy_config {
 public:
  template <detail::configurable Options>
  policy_config(const Options& options)
      : entry_{.kind = &detail::erased_kind_of<Options>, .options = detail::share<Options>(options)} {}

  policy_config(use_shared other) : entry_{.used = std::move(other.name)} {}

  /// As `pipeline_builder::per_key`.
  template <keyable P>
  [[nodiscard]] static policy_config per_key(const options_of<P>& each, const per_key_options& table = {}) {
    return detail::keyed_options<P>{each, table};
  }

  /// For a retry or a hedge. `budget` is `retry_budget_options{...}` for one of its own, or a `use_shared`.
  [[nodiscard]] policy_config with_budget(const policy_config& budget) const {
    policy_config paying = *this;
    paying.entry_.budget = detail::share<detail::policy_entry>(budget.entry_);
    return paying;
  }

 private:
  friend detail::policy_entry;

  detail::policy_entry entry_;
};

/// Names have 1 to 256 bytes, and the case of their ASCII letters is ignored. Each map holds at most 1,000.
struct configuration {
  /// Each lists at most 32 policies, outermost first.
  std::map<std::string, std::vector<policy_config>> pipelines{};

  /// Policies and budgets that have a name of their own, so that several pipelines can use one.
  std::map<std::string, policy_config> shared{};

  /// The settings that load, and yet have no effect or can hardly be meant, in the order of their paths.
  /// Throws `config_error` if it would not load.
  [[nodiscard]] std::vector<config_warning> warnings() const;
};

namespace detail {

inline const policy_entry& policy_entry::of(const policy_config& config) noexcept {
  return config.entry_;
}

inline policy_entry& policy_entry::of(policy_config& config) noexcept {
  return config.entry_;
}

inline constexpr std::size_t most_configured_names = 1000;
inline constexpr std::size_t most_configured_policies = 32;

inline void check_count(std::string_view path, std::size_t count, std::size_t most, const char* what) {
  if (count <= most) return;
  bad_config(path,
             "has " + std::to_string(count) + ' ' + what + "; allowed: at most " + std::to_string(most));
}

class config_checker {
 public:
  /// Raises a `config_error` for the first fault.
  SEAWALL_COLD static void check(const configuration& config) {
    check_names("shared", config.shared);
    check_names("pipelines", config.pipelines);
    config_checker checker;
    for (const auto& [name, policy] : config.shared) {
      if (policy_entry::of(policy).kind == nullptr)
        bad_config("shared." + name, "must be a policy, not the name of one");
      checker.shared_.emplace(name, &policy_entry::of(policy));
    }
    for (const auto& [name, policy] : checker.shared_) checker.check_policy("shared." + name, *policy);
    for (const auto& [name, policies] : config.pipelines) checker.check_pipeline(name, policies);
  }

 private:
  template <class Map>
  static void check_names(const std::string& path, const Map& entries) {
    check_count(path, entries.size(), most_configured_names, "entries");
    by_name<bool> seen;
    for (const auto& [name, entry] : entries) {
      const std::string here = (path + '.').append(name);
      if (name.empty()) bad_config(path, "has an entry with an empty name");
      check_count(here, name.size(), longest_name, "bytes in its name");
      for (const char letter : name) {
        if (static_cast<unsigned char>(letter) < ' ') bad_config(here, "has a control character in its name");
      }
      if (!seen.emplace(name, true).second) bad_config(here, "is a duplicate key; letter case is ignored");
    }
  }

  [[nodiscard]] const policy_entry& resolve(const std::string& path, const policy_entry& given) const {
    if (given.kind != nullptr) return given;
    const auto found = shared_.find(given.used);
    if (found == shared_.end())
      bad_config(path, "is \"" + given.used + "\", and nothing in shared has that name");
    return *found->second;
  }

  static void check_options(const std::string& path, const policy_entry& policy) {
    locating_bad_options(path, policy.kind->name, [&] { policy.kind->check(policy.options.get()); });
  }

  void check_policy(const std::string& parent, const policy_entry& policy) const {
    const std::string path = (parent + '.').append(policy.kind != nullptr ? policy.kind->name : "use");
    if (policy.kind != nullptr) check_options(path, policy);
    if (!policy.budget) return;
    if (policy.kind == nullptr || policy.kind->with_budget == nullptr) bad_config(path, "takes no budget");
    const erased_kind& budget = *resolve(path + ".budget", *policy.budget).kind;
    if (!is_kind<retry_budget_options>(budget)) {
      bad_config(path + ".budget", "is a " + std::string(budget.name) + "; expected a retry_budget");
    }
    if (policy.budget->kind != nullptr) check_options(path + ".budget", *policy.budget);
  }

  void check_pipeline(const std::string& name, const std::vector<policy_config>& policies) const {
    check_count("pipelines." + name, policies.size(), most_configured_policies, "policies");
    by_name<bool> used;
    for (std::size_t index = 0; index != policies.size(); ++index) {
      const std::string path = path_of_policy(name, index);
      const policy_entry& given = policy_entry::of(policies[index]);
      if (!resolve(path + ".use", given).kind->stands_in_pipelines) {
        bad_config(path, "is a retry_budget, which is no policy; give it as the budget of a retry");
      }
      // A call would need two of its permits, and might wait for its own.
      if (given.kind == nullptr && !used.emplace(given.used, true).second) {
        bad_config(path + ".use", "is \"" + given.used + "\", which this pipeline has used already");
      }
      check_policy(path, given);
    }
  }

  by_name<const policy_entry*> shared_;
};

}  // namespace detail

}  // namespace seawall
