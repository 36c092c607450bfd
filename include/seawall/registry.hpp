// Named pipelines that are described by data, and can be retuned while calls are in flight. It needs only the
// standard library; <seawall/adapters/json.hpp> reads the description from a file.
//
//     const seawall::registry pipelines(config);
//     const auto quotes = pipelines.get("quotes");
//     pipelines.reload(next_config);  // `quotes` follows
//
// Copies share one set of pipelines. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "seawall/metrics.hpp"
#include "seawall/registry/config_review.hpp"
#include "seawall/registry/configured_pipeline.hpp"
#include "seawall/seawall.hpp"

namespace seawall {

struct registry_options {
  /// For all its pipelines and policies.
  std::shared_ptr<seawall::clock> clock = real_clock();

  /// Watches each pipeline that there is a handle to, under its name as the configuration first spelt it.
  std::optional<seawall::metrics> metrics{};

  /// Takes a `const config_warning&`. Hears each of a configuration's `warnings()` once that is in force, the
  /// first one's too. It runs on the thread that loads it, under no lock. What it throws is dropped.
  shared_function<void(const config_warning&)> on_warning{};
};

struct policy_status {
  std::string kind;                          ///< as in a file: "circuit_breaker"
  std::string shared_name;                   ///< empty for a pipeline's own
  std::map<std::string, std::string> state;  ///< for people to read: "state" is "open"
};

struct pipeline_status {
  std::string name;
  std::vector<policy_status> policies;  ///< the configured ones, outermost first
};

/// The name, and a line for each policy.
[[nodiscard]] inline std::string to_string(const pipeline_status& pipeline) {
  std::string text = pipeline.name + '\n';
  for (const policy_status& policy : pipeline.policies) {
    text.append("  ").append(policy.kind);
    if (!policy.shared_name.empty()) text.append(" (").append(policy.shared_name).append(")");
    for (const auto& [key, value] : policy.state) text.append(" ").append(key).append("=").append(value);
    text += '\n';
  }
  return text;
}

class registry {
 public:
  /// Throws `config_error`.
  explicit registry(const configuration& config, const registry_options& options = {})
      : state_(std::make_shared<state>(options)) {
    detail::check_not_null("registry.clock", options.clock != nullptr);
    reload(config);
  }

  /// All or nothing: if it throws (a `config_error`, or for want of memory or threads), the old configuration
  /// stays in force. Policies that are in both keep their state.
  SEAWALL_COLD void reload(const configuration& config) const {
    detail::config_checker::check(config);
    const auto warnings =
        state_->on_warning ? detail::config_review::of(config) : std::vector<config_warning>();
    // Before the lock, as these may be the last owners of users' code.
    std::vector<std::pair<std::shared_ptr<detail::binding>, std::shared_ptr<const detail::assembly>>> handles;
    std::shared_ptr<const detail::policy_table> table;
    {
      const std::lock_guard lock(state_->reloading);
      const detail::table_change change(*state_->table, config, state_->time);
      table = change.after;
      handles.reserve(state_->handles.size());
      for (const std::weak_ptr<detail::binding>& handle : state_->handles) {
        if (auto held = handle.lock()) handles.emplace_back(std::move(held), nullptr);
      }
      for (auto& [handle, next] : handles) next = handle->assemble(*table, state_->watch);
      change.apply();
      for (auto& [handle, next] : handles) handle->swap(next);
      const std::lock_guard reading(state_->reading);
      state_->table.swap(table);
    }
    detail::workers::drop_without_waiting(std::move(table));
    const auto listener = state_->on_warning;  // it may assign to this registry
    for (const config_warning& warning : warnings) detail::ignoring_exceptions([&] { listener(warning); });
  }

  /// Get it once and keep it. While it lives, a configuration without this pipeline is refused. Throws
  /// `config_error` if there is no such pipeline now, or it does not suit `options`.
  [[nodiscard]] configured_pipeline<> get(std::string_view name,
                                          const configured_pipeline_options& options = {}) const {
    return get(pipeline_builder(name), options);
  }

  /// The pipeline that has the name of `code`, with the settings of `code` and inside its policies. The clock
  /// is the registry's.
  template <policy... Code>
  [[nodiscard]] configured_pipeline<Code...> get(const pipeline_builder<Code...>& code,
                                                 const configured_pipeline_options& options = {}) const {
    return make_handle(code, options, {});
  }

  /// The same for calls that return `R`. Only such a handle can have a cache in its configuration.
  template <class R>
  [[nodiscard]] any_pipeline<R> get(std::string_view name,
                                    const configured_pipeline_options& options = {}) const {
    return get<R>(pipeline_builder(name), options);
  }

  template <class R, policy... Code>
  [[nodiscard]] any_pipeline<R> get(const pipeline_builder<Code...>& code,
                                    const configured_pipeline_options& options = {}) const {
    return make_handle(code, options, detail::cache_typing::of<R>());
  }

  /// The shared `P` that has this name, or else the outermost `P` of the pipeline that has:
  /// `find<circuit_breaker>("quotes")->force_open()`.
  template <class P>
  [[nodiscard]] std::optional<P> find(std::string_view name) const {
    const detail::shared_object handle = find_handle(name, &detail::type_tag<P>);
    if (!handle) return std::nullopt;
    return *static_cast<const P*>(handle.get());
  }

  /// In the order of their names.
  [[nodiscard]] SEAWALL_COLD std::vector<pipeline_status> list() const {
    std::vector<pipeline_status> all;
    const std::lock_guard lock(state_->reading);
    for (const auto& [name, policies] : state_->table->pipelines) {
      all.push_back({name, {}});
      for (const detail::live_policy& policy : policies) {
        all.back().policies.push_back({std::string(policy.kind->name), policy.shared_name, {}});
        policy.kind->show(policy.handle.get(), all.back().policies.back().state);
      }
    }
    return all;
  }

 private:
  struct state {
    explicit state(const registry_options& options) : time(options.clock), on_warning(options.on_warning) {
      if (!options.metrics) return;
      watch = [counts = *options.metrics](const detail::policy_stack& policies,
                                          std::span<const detail::policy_kind* const> kinds,
                                          const std::string& name) {
        return detail::metrics_access::watch(counts, policies, kinds, name);
      };
    }

    const std::shared_ptr<clock> time;
    const decltype(registry_options::on_warning) on_warning;
    detail::watcher watch;
    std::shared_ptr<const detail::policy_table> table = std::make_shared<detail::policy_table>();
    std::vector<std::weak_ptr<detail::binding>> handles;
    std::mutex reloading;  // guards `handles`; to change `table`, hold both
    std::mutex reading;
  };

  template <class... Code>
  [[nodiscard]] configured_pipeline<Code...> make_handle(const pipeline_builder<Code...>& code,
                                                         configured_pipeline_options options,
                                                         const detail::cache_typing& cache) const {
    constexpr bool has_pool = detail::has_pool<detail::state_of<Code>...>;
    options.thread_pool = options.thread_pool || has_pool;
    const auto built = std::make_shared<pipeline<Code...>>(code.clock(state_->time).build());
    return configured_pipeline<Code...>(
        bind({.policies = {built, &detail::pipeline_access::stack_of(*built)},
              .kinds = {&detail::kind_of<detail::state_of<Code>>...},
              .has_pool = has_pool,
              .options = options,
              .cache = cache}));
  }

  [[nodiscard]] SEAWALL_COLD std::shared_ptr<const detail::binding> bind(detail::code_part code) const {
    const auto handle = std::make_shared<detail::binding>(state_, std::move(code));
    const std::lock_guard lock(state_->reloading);
    std::shared_ptr<const detail::assembly> first = handle->assemble(*state_->table, state_->watch);
    handle->swap(first);
    std::erase_if(state_->handles, [](const std::weak_ptr<detail::binding>& old) { return old.expired(); });
    state_->handles.push_back(handle);
    return handle;
  }

  [[nodiscard]] SEAWALL_COLD detail::shared_object find_handle(std::string_view name,
                                                               const detail::type_mark* type) const {
    const std::lock_guard lock(state_->reading);
    const detail::policy_table& table = *state_->table;
    const auto named = table.shared.find(name);
    if (named != table.shared.end()) {
      if (detail::shared_object found = detail::handle_as(type, named->second)) return found;
    }
    const auto pipeline = table.pipelines.find(name);
    if (pipeline == table.pipelines.end()) return {};
    for (const detail::live_policy& policy : pipeline->second) {
      if (detail::shared_object found = detail::handle_as(type, policy)) return found;
    }
    return {};
  }

  std::shared_ptr<state> state_;
};

}  // namespace seawall
