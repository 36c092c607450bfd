// A `description` with its types erased: the one form in which a policy's kind is known at run time.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "seawall/detail/type_tag.hpp"
#include "seawall/engine/description.hpp"
#include "seawall/engine/layer.hpp"

namespace seawall {

struct configured_pipeline_options;

namespace detail {

class file_keys;
class policy_review;
class series_writer;
class state_writer;
struct descriptor;

struct typed_policy {
  const descriptor* kind = nullptr;
  shared_object handle{};
};

/// `state`, `options` and `handle` point at a rule, its options and its public class.
struct descriptor {
  std::string_view name;
  std::string_view variant;
  std::span<const counter> usual;
  void (*gauges)(const void* state, series_writer& out) = nullptr;

  // The rest is for a registry, and is null for a policy that is code.

  const type_mark* handle_type = nullptr;
  const type_mark* outcome_type = nullptr;  ///< null if it serves calls of every type
  layer way{};  ///< it has no steps if it is not for a pipeline, or has no type yet
  shared_object (*state)(const void* handle) = nullptr;
  void (*show)(const void* state, state_writer& line) = nullptr;

  /// `earlier` is the handle that it replaces, or null. It is not changed, but the two may share state.
  shared_object (*make)(const void* options, const std::shared_ptr<clock>& time,
                        const void* earlier) = nullptr;
  void (*check)(const void* options) = nullptr;
  bool (*can_become)(const void* before, const void* after) = nullptr;
  void (*reload)(void* state, const void* options) = nullptr;

  /// A copy of `defaults`, with what the file says.
  shared_object (*read)(const void* defaults, file_keys& key) = nullptr;
  std::string (*objection)(const void* options, const configured_pipeline_options& code) = nullptr;
  void (*review)(const void* options, const policy_review& check) = nullptr;
  policy_facts (*facts)(const void* options) = nullptr;

  /// Null if it takes none.
  shared_object (*with_budget)(const void* options, const void* budget) = nullptr;

  /// Null, unless the real policy is made only once a handle gives it a type: the first `kind` that is not
  /// null.
  typed_policy (*typed)(const void* state, const descriptor* kind) = nullptr;

  [[nodiscard]] bool stands_in_pipelines() const noexcept { return way.steps != nullptr || typed != nullptr; }

  /// Also for a plugin's copy.
  [[nodiscard]] bool is_same_as(const descriptor& other) const noexcept {
    return same_type(handle_type, other.handle_type) &&
           (outcome_type == other.outcome_type || same_type(outcome_type, other.outcome_type));
  }
};

}  // namespace detail
}  // namespace seawall
