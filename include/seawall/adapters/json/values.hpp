// From JSON values to the types that options have. Nothing is converted from another type, and no key is
// passed over.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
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

  /// A null is found too.
  std::optional<json_node> find(std::string_view key) {
    if (known_.empty() || known_.back() != key) known_.push_back(key);
    for (auto at = node_.value->begin(); at != node_.value->end(); ++at) {
      if (same_name(at.key(), key)) return node_.member(at);
    }
    return std::nullopt;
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

}  // namespace seawall::detail
