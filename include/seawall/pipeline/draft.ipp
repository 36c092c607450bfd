// Builders live briefly and are used once, so none of this is worth inlining.
#pragma once

#include <vector>

#include "seawall/pipeline/draft.hpp"

namespace seawall::detail {

struct draft::entry {
  shared<entry> outer;
  shared_object given;
  maker make;
};

SEAWALL_COLD_SOURCE draft::draft(std::string_view name) : settings_(share<pipeline_settings>()) {
  check_size("pipeline.name", name, 0, longest_name);
  settings_->name = name;
  settings_->time_source = real_clock();
}

SEAWALL_COLD_SOURCE draft::draft(const draft& earlier, const shared_object& given, maker make)
    : settings_(earlier.settings_), last_(share<entry>(entry{earlier.last_, given, make})) {}

SEAWALL_COLD_SOURCE pipeline_settings& draft::settings() {
  settings_ = share<pipeline_settings>(*settings_);
  return *settings_;
}

SEAWALL_COLD_SOURCE std::shared_ptr<const policy_stack> draft::build(std::size_t count) const {
  const shared<policy_stack> built = share<policy_stack>(share<environment>(*settings_), count);
  fill(last_.operator->(), count, built->states.data());
  std::vector<const void*> listed(count);
  for (std::size_t position = 0; position != count; ++position)
    listed[position] = built->states[position].get();
  built->env->states.swap(listed);
  return built.as_shared_ptr<const policy_stack>();
}

// Outermost first, so that the first bad option listed is the one reported.
SEAWALL_COLD_SOURCE void draft::fill(const entry* last, std::size_t count, shared_object* states) const {
  if (count == 0) return;
  fill(last->outer.operator->(), count - 1, states);
  states[count - 1] =
      last->make == nullptr ? last->given : last->make(last->given.get(), settings_->time_source);
}

}  // namespace seawall::detail
