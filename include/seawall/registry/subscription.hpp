// What the copies of one handle share: the policies that are code, and the assembly of those with the
// configured ones, which each reload replaces. A call holds the assembly that it started on.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "seawall/metrics/ledger.hpp"
#include "seawall/registry/joined_plans.hpp"
#include "seawall/registry/policy_table.hpp"

namespace seawall::detail {

/// What a cache needs of a handle that has one result type.
struct cache_typing {
  const type_mark* type = nullptr;
  untyped_cache::maker make = nullptr;
  layer_entry way{};
  const policy_kind* metrics = nullptr;

  template <class R>
  static constexpr cache_typing of() noexcept {
    if constexpr (cacheable<R>) {
      return {&type_tag<cache<R>>, &typed_cache::make<R>, layer_entry_of<cache_rule<R>, R>(),
              &kind_of<cache_rule<R>>};
    } else {
      return {};
    }
  }
};

/// What a handle's owner has said in code.
struct code_part {
  std::shared_ptr<const policy_stack> policies;
  std::vector<const policy_kind*> kinds;
  bool has_pool;
  configured_pipeline_options options;
  cache_typing cache;
};

/// Puts a meter before some policies, as `metrics::watch` does.
using watcher = shared_function<std::shared_ptr<const policy_stack>(
    const policy_stack&, std::span<const policy_kind* const>, const std::string& name)>;

class assembly : pinned {
 public:
  SEAWALL_COLD assembly(const code_part& code, const live_policies& configured, const watcher& watch,
                        const std::string& series_name) {
    std::vector<const policy_kind*> labels = code.kinds;
    std::vector<const erased_kind*> kinds;
    auto all = copy(*code.policies, labels.size(), configured.size());
    for (const live_policy& policy : configured) {
      const bool caches = is_kind<cache_options>(*policy.kind);
      all->slots[labels.size()] =
          caches ? cache_in(policy).typed().state : policy.kind->state(policy.handle.get());
      labels.push_back(caches ? code.cache.metrics : policy.kind->metrics);
      kinds.push_back(policy.kind);
    }
    if (watch) {
      watched_ = watch(*all, labels, series_name);
      all = copy(*watched_, labels.size() + 1, 0);
    }

    // Work in a pool outlives its call, and keeps only the environment and some slots. So the plans go with
    // that.
    const auto kept = std::make_shared<planning_environment>(all->env, std::move(kinds), code.cache.way);
    all->env = shared<environment>(std::shared_ptr<void>(kept, kept->env.get()));
    plans_ = &kept->plans;
    policies_ = all;
  }

  // The last call to end must not wait for a pool that a reload has removed.
  ~assembly() {
    workers::drop_without_waiting(std::move(policies_));
    workers::drop_without_waiting(std::move(watched_));
  }

  /// Before any call. Metrics give each assembly an environment of its own; otherwise all have the code's.
  void go_on_from(const assembly& earlier) const noexcept {
    if (watched_) watched_->env->go_on_from(*earlier.watched_->env);
  }

  template <class R, class... States>
  static planned_pipeline planned(const std::shared_ptr<const assembly>& self) {
    const call_plan& outer =
        self->watched_ ? planner<R, meter_rule, States...>::plan : planner<R, States...>::plan;
    return {{self, self->policies_.get()}, &self->plans_->behind(outer, kind_layers<R>)};
  }

 private:
  struct planning_environment {
    planning_environment(shared<environment> settings, std::vector<const erased_kind*> kinds,
                         layer_entry cache)
        : env(std::move(settings)), plans(std::move(kinds), cache) {}

    shared<environment> env;
    runtime_plans plans;
  };

  static std::shared_ptr<policy_stack> copy(const policy_stack& from, std::size_t count, std::size_t more) {
    auto made = std::make_shared<policy_stack>(from.env, count + more);
    for (std::size_t index = 0; index != count; ++index) made->slots[index] = from.slots[index];
    return made;
  }

  std::shared_ptr<const policy_stack> policies_;
  std::shared_ptr<const policy_stack> watched_;  // while it lives, metrics read the policies' gauges
  runtime_plans* plans_;
};

class binding {
 public:
  /// `owner` is kept, so that the last of a registry and its handles shuts their pools down.
  binding(std::shared_ptr<const void> owner, code_part code) noexcept
      : owner_(std::move(owner)), code_(std::move(code)) {}

  [[nodiscard]] const std::string& name() const noexcept { return code_.policies->env->name; }

  /// Changes nothing. Raises a `config_error` if this handle cannot run on `table`.
  [[nodiscard]] SEAWALL_COLD std::shared_ptr<const assembly> assemble(const policy_table& table,
                                                                      const watcher& watch) const {
    const auto found = table.pipelines.find(name());
    if (found == table.pipelines.end()) bad_config("pipelines." + name(), "is missing, and the code uses it");
    check_fit(found->first, found->second);
    return std::make_shared<assembly>(code_, found->second, watch, table.series_names.at(name()));
  }

  /// Leaves the old one in `next`.
  void swap(std::shared_ptr<const assembly>& next) noexcept {
    const std::lock_guard lock(mutex_);
    if (current_) next->go_on_from(*current_);
    current_.swap(next);
  }

  [[nodiscard]] std::shared_ptr<const assembly> current() const noexcept {
    const std::lock_guard lock(mutex_);
    return current_;
  }

 private:
  [[nodiscard]] std::string objection_to(const live_policy& policy) const {
    if (!is_kind<cache_options>(*policy.kind))
      return policy.kind->objection(policy.options.get(), code_.options);
    if (code_.cache.make == nullptr)
      return "needs the type of its values; the code must use get<T>, with a copyable T";
    const bool fits = same_type(cache_in(policy).typed(code_.cache.make).type, code_.cache.type);
    return fits ? "" : "holds values of another type";
  }

  void check_fit(const std::string& pipeline, const live_policies& configured) const {
    bool pool_inside = false;
    for (std::size_t index = configured.size(); index-- != 0;) {
      const erased_kind& kind = *configured[index].kind;
      std::string objection = objection_to(configured[index]);
      if (objection.empty() && is_kind<hedge_options>(kind) && code_.options.thread_pool && !pool_inside) {
        objection = "needs a thread_pool after it, since the operations block";
      }
      if (!objection.empty())
        bad_config((path_of_policy(pipeline, index) + '.').append(kind.name), objection);
      pool_inside = pool_inside || is_kind<thread_pool_options>(kind);
    }
    if (code_.options.thread_pool && !code_.has_pool && !pool_inside) {
      bad_config("pipelines." + pipeline, "has no thread_pool, and the code has asked for one");
    }
  }

  const std::shared_ptr<const void> owner_;
  const code_part code_;
  mutable std::mutex mutex_;
  std::shared_ptr<const assembly> current_;
};

}  // namespace seawall::detail
