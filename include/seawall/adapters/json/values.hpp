// From JSON values to the types that options have. Nothing is converted from another type, and no key is
// passed over.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "seawall/adapters/json/document.hpp"
#include "seawall/registry/duration_text.hpp"

namespace seawall::detail {

inline void add_to_list(std::string& list, std::string_view item) {
  list.append(list.empty() ? "" : ", ").append(item);
}

/// An object whose keys are asked for one by one. `finish` refuses any others.
class json_object {
 public:
  explicit json_object(json_node node) : node_(std::move(node)) {
    node_.expect(node_.value->is_object(), "an object");
  }

  [[nodiscard]] const json_node& node() const noexcept { return node_; }

  /// A null is found too.
  std::optional<json_node> find(std::string_view key) {
    known_.push_back(key);
    for (auto at = node_.value->begin(); at != node_.value->end(); ++at) {
      if (same_name(at.key(), key)) return node_.member(at);
    }
    return std::nullopt;
  }

  /// Returns whether `key` has a value.
  template <class T>
  bool optional(std::string_view key, T& into) {
    const std::optional<json_node> found = find(key);
    if (!found || found->value->is_null()) return false;
    read_json(*found, into);
    return true;
  }

  template <class T>
  void required(std::string_view key, T& into) {
    if (!optional(key, into)) note_missing(key);
  }

  /// Reported last, since a misspelt key is the likelier cause.
  void note_missing(std::string_view key) noexcept {
    if (missing_.empty()) missing_ = key;
  }

  void finish() const {
    for (auto at = node_.value->begin(); at != node_.value->end(); ++at) {
      if (std::any_of(known_.begin(), known_.end(),
                      [&](std::string_view key) { return same_name(key, at.key()); })) {
        continue;
      }
      std::string allowed;
      for (const std::string_view key : known_) add_to_list(allowed, key);
      bad_config(node_.member(at).path, "is an unknown key; allowed: " + allowed);
    }
    if (!missing_.empty()) bad_config(path_of_key(node_.path, missing_), "is missing");
  }

 private:
  json_node node_;
  std::vector<std::string_view> known_;
  std::string_view missing_;
};

inline void read_json(const json_node& node, json_node& into) {
  into = node;
}

inline void read_json(const json_node& node, bool& into) {
  node.expect(node.value->is_boolean(), "true or false");
  into = node.value->get<bool>();
}

inline void read_json(const json_node& node, double& into) {
  node.expect(node.value->is_number(), "a number");
  into = node.value->get<double>();
}

inline void read_json(const json_node& node, std::string& into) {
  node.expect(node.value->is_string(), "a string");
  into = node.value->get_ref<const std::string&>();
}

/// Some tools write 3 as 3.0.
inline void read_json(const json_node& node, int& into) {
  const double number = node.value->is_number() ? node.value->get<double>() : 0.5;
  node.expect(number == std::floor(number), "a whole number");
  if (std::abs(number) > std::numeric_limits<int>::max()) node.refuse("that is out of range");
  into = static_cast<int>(number);
}

inline void read_json(const json_node& node, std::uint64_t& into) {
  const double number = node.value->is_number_float() ? node.value->get<double>() : -1;
  const bool exact = number >= 0 && number < 0x1p53 && number == std::floor(number);
  node.expect(node.value->is_number_unsigned() || exact, "a whole number, from 0 to 18446744073709551615");
  into = node.value->get<std::uint64_t>();
}

inline void read_json(const json_node& node, any_duration& into) {
  if (node.value->is_number()) node.refuse(duration_lacks_unit);
  node.expect(node.value->is_string(), "a duration, such as \"250ms\"");
  const parsed_duration parsed = parse_duration(node.value->get_ref<const std::string&>());
  if (parsed.fault != nullptr) node.refuse(parsed.fault);
  into = parsed.value;
}

template <class T>
void read_json(const json_node& node, std::optional<T>& into) {
  read_json(node, into.emplace());
}

inline void read_json(const json_node& node, backoff& into) {
  struct form {
    std::string_view name;
    const char* first;
    const char* second;  // null if it has one duration
    backoff (*make)(any_duration, any_duration, double factor);
  };
  using time = any_duration;
  static constexpr std::array<form, 8> forms{{
      {"full_jitter", "base", "cap", [](time base, time cap, double) { return full_jitter(base, cap); }},
      {"equal_jitter", "base", "cap", [](time base, time cap, double) { return equal_jitter(base, cap); }},
      {"decorrelated_jitter", "base", "cap",
       [](time base, time cap, double) { return decorrelated_jitter(base, cap); }},
      {"proportional_jitter", "base", "cap", &proportional_jitter},
      {"normal_jitter", "low", "high", [](time low, time high, double) { return normal_jitter(low, high); }},
      {"exponential", "base", "cap", [](time base, time cap, double) { return exponential(base, cap); }},
      {"linear", "base", "cap", [](time base, time cap, double) { return linear(base, cap); }},
      {"constant", "wait", nullptr, [](time wait, time, double) { return constant(wait); }},
  }};
  json_object object(node);
  std::string kind;
  const bool has_kind = object.optional("kind", kind);
  std::string allowed;
  for (const form& candidate : forms) {
    add_to_list(allowed, candidate.name);
    if (!same_name(candidate.name, kind)) continue;
    time first;
    time second;
    double factor = 0;
    object.required(candidate.first, first);
    if (candidate.second != nullptr) object.required(candidate.second, second);
    if (candidate.name == "proportional_jitter") object.required("factor", factor);
    object.finish();
    return locating_bad_options(node.path, "backoff", [&] { into = candidate.make(first, second, factor); });
  }
  if (!has_kind) bad_config(node.path + ".kind", "is missing; allowed: " + allowed);
  object.find("kind")->refuse("allowed: " + allowed);
}

inline void read_json(const json_node& node, std::variant<last_calls, any_duration>& into) {
  if (node.value->is_string()) return read_json(node, into.emplace<any_duration>());
  node.expect(node.value->is_object(), R"(a duration with its unit, such as "10s", or {"last_calls": 100})");
  json_object object(node);
  object.required("last_calls", into.emplace<last_calls>().count);
  object.finish();
}

inline void read_json(const json_node& node, std::variant<failure_rate, consecutive_failures>& into) {
  json_object object(node);
  if (consecutive_failures run; object.optional("consecutive_failures", run.count)) {
    into = run;
  } else {
    failure_rate& rate = into.emplace<failure_rate>();
    object.optional("threshold", rate.threshold);
    object.optional("window", rate.window);
    object.optional("min_calls", rate.min_calls);
  }
  object.finish();
}

inline void read_json(const json_node& node, slow_calls& into) {
  json_object object(node);
  object.required("slower_than", into.slower_than);
  object.optional("threshold", into.threshold);
  object.finish();
}

inline void read_json(const json_node& node, open_time_growth& into) {
  json_object object(node);
  object.optional("factor", into.factor);
  object.optional("cap", into.cap);
  object.finish();
}

}  // namespace seawall::detail
