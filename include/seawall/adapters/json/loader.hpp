// From a JSON document to a configuration. It knows of each kind of policy only what kinds.hpp says.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "seawall/adapters/json/values.hpp"

namespace seawall::detail {

class json_loader {
 public:
  static configuration load(const nlohmann::json& document) {
    json_loader loader;
    try {
      return loader.checked(loader.read_file({&document, ""}));
    } catch (const config_error& error) {
      // A key or a value with one of these looks right in the message too.
      const std::string_view key = error.path().substr(error.path().find_last_of(".]") + 1);
      const char32_t code = find_lookalike(std::string(key).append(error.problem()),
                                           [](const lookalike& /*any*/) { return true; });
      if (code == 0) throw;
      bad_config(error.path(), std::string(error.problem()) + ". There is " + describe_character(code));
    }
  }

 private:
  static constexpr int version = 1;

  /// Gives each option the value at its key in the policy, or else in the defaults for its kind.
  class key_reader {
   public:
    /// With `is_default`, `given` is those defaults.
    key_reader(json_loader& loader, json_node given, std::string_view kind, bool is_default)
        : loader_(loader), given_(std::move(given)), is_default_(is_default) {
      const auto defaults = loader.defaults_.find(kind);
      if (defaults != loader.defaults_.end() && !is_default) defaults_.emplace(defaults->second);
    }

    template <class T>
    bool operator()(std::string_view key, T& into) {
      const std::optional<json_node> found = find(key);
      if (found) read_json(*found, into);
      return found.has_value();
    }

    template <class T>
    void required(std::string_view key, T& into) {
      if (!(*this)(key, into) && !is_default_) own().note_missing(key);
    }

    /// A required option that can be written in place of the object: `"timeout": "2s"`. It comes first.
    template <class T>
    void principal(std::string_view key, T& into) {
      if (given_.value->is_object() || is_default_) return required(key, into);
      read_json(given_, into);
      loader_.origins_->moved[path_of_key(given_.path, key)] = given_.path;
      given_.value = &no_keys();
    }

    /// Another policy's options, under its name. It has its own defaults.
    template <class Options>
    void nested(Options& into) {
      constexpr std::string_view name = described<Options>::name;
      key_reader inner(loader_, find(name).value_or(json_node{&no_keys(), path_of_key(given_.path, name)}),
                       name, is_default_);
      described<Options>::keys(inner, into);
      inner.own().finish();
    }

    void budget() {
      const std::optional<json_node> found = find("budget");
      if (!found) return;
      found->expect(found->value->is_string() || found->value->is_object(), "a name in shared, or an object");
      budget_ = found->value->is_string() ? used(*found)
                                          : read_policy<retry_budget_options>(loader_, *found, false);
    }

    [[nodiscard]] policy_config finish(const policy_config& read) {
      own().finish();
      return budget_ ? read.with_budget(*budget_) : read;
    }

   private:
    static const nlohmann::json& no_keys() {
      static const nlohmann::json empty = nlohmann::json::object();
      return empty;
    }

    json_object& own() { return own_ ? *own_ : own_.emplace(given_); }

    // A null undoes a default.
    std::optional<json_node> find(std::string_view key) {
      std::optional<json_node> found = own().find(key);
      if (!found && defaults_) {
        found = defaults_->find(key);
        if (found) loader_.origins_->moved[path_of_key(given_.path, key)] = found->path;
      }
      if (found && found->value->is_null()) return std::nullopt;
      return found;
    }

    json_loader& loader_;
    json_node given_;
    bool is_default_;
    std::optional<json_object> own_;
    std::optional<json_object> defaults_;
    std::optional<policy_config> budget_;
  };

  struct kind_reader {
    std::string_view name;
    std::string_view variant;
    policy_config (*read)(json_loader&, const json_node&, bool is_default);
  };

  template <class Options>
  static policy_config read_policy(json_loader& loader, const json_node& node, bool is_default) {
    key_reader key(loader, node, described<Options>::name, is_default);
    Options options;
    described<Options>::keys(key, options);
    return key.finish(options);
  }

  template <class... Options>
  policy_config read_kind(std::string_view name, const json_node& node, bool is_default,
                          options_list<Options...> /*all*/) {
    static constexpr std::array kinds{
        kind_reader{described<Options>::name, described<Options>::variant, &read_policy<Options>}...};
    const kind_reader* named = nullptr;
    std::string names;
    std::string variants;
    for (const kind_reader& kind : kinds) {
      if (!names.ends_with(kind.name)) add_to_list(names, kind.name);
      if (!same_name(kind.name, name)) continue;
      if (kind.variant.empty() || json_object(node).find(kind.variant))
        return kind.read(*this, node, is_default);
      add_to_list(variants, kind.variant);
      named = &kind;
    }
    if (named == nullptr)
      bad_config(node.path, "is an unknown key; allowed: " + names + (is_default ? "" : ", use"));
    if (!is_default) bad_config(node.path, "needs one of the keys " + variants);
    return named->read(*this, node, is_default);
  }

  [[nodiscard]] configuration checked(configuration config) const {
    try {
      config_checker::check(config);
    } catch (const config_error& error) {
      bad_config(origins_->of(error.path()), error.problem());
    }
    return config;
  }

  static policy_config used(const json_node& node) {
    use_shared other;
    read_json(node, other.name);
    return other;
  }

  /// Calls `visit(key, node)` for each member.
  template <class Visit>
  static void for_each_member(const std::optional<json_node>& object, Visit visit) {
    if (!object || object->value->is_null()) return;
    object->expect(object->value->is_object(), "an object");
    for (auto at = object->value->begin(); at != object->value->end(); ++at)
      visit(at.key(), object->member(at));
  }

  policy_config read_entry(const json_node& node) {
    node.expect(node.value->is_object(), "a policy, such as {\"retry\": {}}");
    if (node.value->size() != 1) {
      bad_config(node.path,
                 "has " + std::to_string(node.value->size()) + " keys; expected one, which names a policy");
    }
    const auto only = node.value->begin();
    const json_node options = node.member(only);
    if (same_name(only.key(), "use")) return used(options);
    policy_config read = read_kind(only.key(), options, false, described_options());
    policy_entry::of(read).origins = origins_;
    policy_entry::of(read).path_in_file = options.path;
    return read;
  }

  // First, since a newer file may have keys that are unknown here.
  static void check_version(json_object& file) {
    int found = 0;
    if (!file.optional("version", found)) return file.note_missing("version");
    if (found == version) return;
    file.find("version")->refuse(found > version ? "allowed: 1. The file is for a newer Seawall"
                                                 : "allowed: 1");
  }

  configuration read_file(const json_node& root) {
    json_object file(root);
    check_version(file);
    const std::optional<json_node> defaults = file.find("defaults");
    const std::optional<json_node> shared = file.find("shared");
    json_node pipelines{};
    file.required("pipelines", pipelines);
    file.finish();

    for_each_member(defaults, [&](const std::string& kind, const json_node& node) {
      read_kind(kind, node, true, described_options());
    });
    for_each_member(defaults,
                    [&](const std::string& kind, const json_node& node) { defaults_.emplace(kind, node); });

    configuration config;
    for_each_member(shared, [&](const std::string& name, const json_node& node) {
      config.shared.emplace(name, read_entry(node));
    });
    for_each_member(pipelines, [&](const std::string& name, const json_node& node) {
      node.expect(node.value->is_array(), "an array of policies, outermost first");
      std::vector<policy_config>& policies = config.pipelines[name];
      for (const nlohmann::json& entry : *node.value) {
        policies.push_back(read_entry({&entry, node.path + '[' + std::to_string(policies.size()) + ']'}));
      }
    });
    return config;
  }

  by_name<json_node> defaults_;
  std::shared_ptr<option_origins> origins_ = std::make_shared<option_origins>();
};

}  // namespace seawall::detail
