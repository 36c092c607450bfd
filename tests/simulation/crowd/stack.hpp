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
  // Only read.
  return {seawall::detail::outcome_access::record(const_cast<seawall::outcome<answer>&>(made)),
          made.has_value() ? made.value().value : 0};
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
  explicit stack(record& all) : all_(all) { add_layer(&seawall::detail::layer_instance<spy>, 0); }

  template <class Subject>
  Subject& add(dice& draw) {
    auto* const made = new Subject(all_, draw);
    subjects.emplace_back(static_cast<subject*>(made));
    made->slot = layers_.size();
    add_layer(made->layer, made->cell_size);
    add_layer(layers_.front(), 0);
    return *made;
  }

  /// The policies are shared, and the spies and `settings` are the call's own. No more may be added.
  seawall::detail::planned_pipeline for_call(call& made, const seawall::detail::pipeline_settings& settings) {
    using seawall::detail::share;
    plan_.layers = layers_.data();
    plan_.cell_offsets = offsets_.data();
    plan_.count = plan_.classifier_position = plan_.first_hand_off = layers_.size();
    const auto built =
        share<seawall::detail::policy_stack>(share<seawall::detail::environment>(settings), plan_.count);
    const seawall::detail::slot watched = share<watch>(watch{*this, made});
    for (std::size_t slot = 0; slot != plan_.count; ++slot) {
      built->slots[slot] = slot % 2 == 0 ? watched : subjects[slot / 2]->state;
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

  struct spy final : seawall::detail::layer {
    seawall::detail::step enter(machine& at) const override {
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

    seawall::detail::step leave(machine& at) const override {
      const auto& [through, made] = at.state<watch>();
      pass& ended = *open_pass(made, at.depth() / 2, &at);
      ended.ended = through.all_.stamp();
      ended.cancelled = at.cancelled();
      ended.gave = result_in(at.outcome_as<answer>());
      return seawall::detail::step::outward;
    }
  };

  void add_layer(const seawall::detail::layer* next, std::size_t cell_size) {
    constexpr std::size_t alignment = alignof(std::max_align_t);
    layers_.push_back(next);
    offsets_.push_back(offsets_.back() + (cell_size + alignment - 1) / alignment * alignment);
  }

  record& all_;
  std::vector<const seawall::detail::layer*> layers_;
  std::vector<std::size_t> offsets_{0};
  seawall::detail::call_plan plan_ = seawall::detail::planner<answer>::plan;
};

}  // namespace simulation::crowd
