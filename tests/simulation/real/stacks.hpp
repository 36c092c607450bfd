// Builds the pipeline that a stack's plan describes, with its scripted gates and fallbacks.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "simulation/real/make_call.hpp"
#include "simulation/real/world.hpp"

namespace simulation::real {

/// A pipeline of any shape.
using stack = std::function<outcome(driver, operation&, const seawall::call_options*)>;

struct scripted_gate {
  using permit = std::unique_ptr<int>;  // its turn

  seawall::admission<permit> acquire(const seawall::context& ctx) {
    all.note(gate_asked{index, ctx.deadline().time_since_epoch()});
    const int turn = turns++;
    const gate_answer& answer = line_of(all.plan.gates[index], turn);
    if (answer.acquire_throws) raise(gate_error);
    if (answer.refusal) return *answer.refusal;
    return std::make_unique<int>(turn);
  }

  void complete(permit held, verdict result, const seawall::context& /*ctx*/) const {
    all.note(gate_told{index, *held, result.kind()});
    if (line_of(all.plan.gates[index], *held).complete_throws) raise(gate_error);
  }

  world& all;
  std::size_t index;
  int turns = 0;
};

struct scripted_fallback {
  reply operator()(const outcome& failed) const {
    all.note(fallback_asked{index, as_seen(failed)});
    const fallback_answer& answer = line_of(all.plan.fallbacks[index], turns++);
    if (answer.takes > duration::zero()) all.clock->advance(answer.takes);
    return all.act_out(answer.end);
  }

  world& all;
  std::size_t index;
  mutable int turns = 0;
};

template <char Kind>
auto policy_for(world& all, std::size_t index) {
  if constexpr (Kind == 'F') return seawall::fallback(scripted_fallback{all, index});
  if constexpr (Kind == 'T') return seawall::timeout(options_for(all.plan.timeouts[index]));
  if constexpr (Kind == 'R') return seawall::retry(options_for(all.plan.retries[index], all.budgets));
  if constexpr (Kind == 'C') return all.breakers[index];
  if constexpr (Kind == 'B') return all.bulkheads[index];
  if constexpr (Kind == 'L') return all.limiters[index];
  if constexpr (Kind == 'G') return scripted_gate{all, index};
}

struct reply_classifier {
  verdict operator()(const reply& value) const { return classify(value.end); }
};

/// Adds the letters of a shape from `Letter` on. `next` is the first layer that is still to come.
template <std::size_t Shape, std::size_t Letter, class Builder>
stack add_layers(world& all, const Builder& so_far, const layer* next) {
  if constexpr (Letter == shapes[Shape].size()) {
    return
        [&all, policies = so_far.build()](driver how, operation& work, const seawall::call_options* options) {
          return make_call(how, policies, all, work, options);
        };
  } else if constexpr (shapes[Shape][Letter] == 'J') {
    return add_layers<Shape, Letter + 1>(all, so_far.classify(reply_classifier{}), next);
  } else {
    constexpr char kind = shapes[Shape][Letter];
    return add_layers<Shape, Letter + 1>(all, so_far.with(policy_for<kind>(all, next->index)), next + 1);
  }
}

template <std::size_t Shape = 0>
stack build_stack(world& all, const stack_plan& plan, const seawall::pipeline_builder<>& settings) {
  if constexpr (Shape + 1 < shapes.size()) {
    if (plan.shape != Shape) return build_stack<Shape + 1>(all, plan, settings);
  }
  return add_layers<Shape, 0>(all, settings, plan.layers.data());
}

}  // namespace simulation::real
