// A pipeline that is put together at run time, so that any order of policies costs no more to compile. A spy
// stands outside each policy and outside the operation, and records the passes.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "simulation/crowd/subject.hpp"

namespace simulation::crowd {

inline result result_in(const seawall::outcome<answer>& made) {
  return {seawall::detail::outcome_access::record(made), made.has_value() ? made.value().value : 0};
}

/// The open pass at `level` on `machine`. A hedge's branch has a machine of its own, so failing that, on any.
inline pass* open_pass(call& made, std::size_t level, const seawall::context* machine) {
  pass* found = nullptr;
  for (pass& each : made.passes) {
    if (each.level != level || each.ended.at != forever) continue;
    if (each.machine == machine) return &each;
    found = &each;
  }
  return found;
}

class stack {
 public:
  explicit stack(record& all) : all_(all) {}

  template <class Subject>
  Subject& add(dice& draw) {
    auto* const made = new Subject(all_, draw);
    subjects.emplace_back(static_cast<subject*>(made));
    made->slot = layers_.size() - 1;
    layers_.insert(layers_.end() - 1, {made->layer, layers_.front()});
    layers_ = seawall::detail::lay_out(layers_);
    return *made;
  }

  /// The policies are shared, and the spies and `settings` are the call's own. No more may be added.
  seawall::detail::planned_pipeline for_call(call& made, const seawall::detail::pipeline_settings& settings) {
    using seawall::detail::share;
    plan_ = {layers_.data(), layers_.size() - 1, seawall::detail::no_position, plan_.result};
    const auto built =
        share<seawall::detail::policy_stack>(share<seawall::detail::environment>(settings), plan_.count);
    const seawall::detail::shared_object watched = share<watch>(watch{*this, made});
    for (std::size_t slot = 0; slot != plan_.count; ++slot) {
      built->states[slot] = slot % 2 == 0 ? watched : subjects[slot / 2]->state;
    }
    return {built.as_shared_ptr<const seawall::detail::policy_stack>(), &plan_};
  }

  std::vector<std::unique_ptr<subject>> subjects;

 private:
  using machine = seawall::detail::call_machine;

  struct watch {
    stack& through;
    call& made;
  };

  struct spy : seawall::detail::pass_through {
    static seawall::detail::step enter(machine& at) {
      const auto& [through, made] = at.state<watch>();
      const std::size_t level = at.depth() / 2;
      subject* const policy = level < through.subjects.size() ? through.subjects[level].get() : nullptr;
      made.passes.push_back({.of = &made,
                             .level = level,
                             .machine = &at,
                             .outer = level == 0 ? nullptr : open_pass(made, level - 1, &at),
                             .began = through.all_.stamp(),
                             .deadline = at.deadline().time_since_epoch(),
                             .endpoint = at.endpoint(),
                             .attempts_before = at.result.attempts,
                             .was_cancelled = at.cancelled(),
                             .reading = policy == nullptr ? duration() : policy->gauge(),
                             .is_choice = policy != nullptr && policy->chooses()});
      const pass& begun = made.passes.back();
      if (begun.outer != nullptr) begun.outer->inner.push_back(&begun);
      if (policy != nullptr) policy->passes.push_back(&begun);
      return seawall::detail::step::inward;
    }

    static seawall::detail::step leave(machine& at) {
      const auto& [through, made] = at.state<watch>();
      pass& ended = *open_pass(made, at.depth() / 2, &at);
      ended.ended = through.all_.stamp();
      ended.cancelled = at.cancelled();
      ended.gave = result_in(seawall::detail::outcome_access::as<seawall::outcome<answer>>(at.result));
      return seawall::detail::step::outward;
    }
  };

  record& all_;
  std::vector<seawall::detail::layer> layers_{seawall::detail::layer::of<spy>(),
                                              {}};  // the last marks the end
  seawall::detail::call_plan plan_ = seawall::detail::open_plan_for<answer>;
};

}  // namespace simulation::crowd
