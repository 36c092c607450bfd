// A policy under test. Each kind draws its own options, and knows the rules that its passes must keep.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "simulation/crowd/record.hpp"
#include "simulation/dice.hpp"

namespace simulation::crowd {

/// The keys and cache keys that calls have.
inline constexpr std::array<const char*, 4> keys{"", "a", "b", "c"};

class subject {
 public:
  subject(const subject&) = delete;
  subject& operator=(const subject&) = delete;
  virtual ~subject() = default;

  /// Read as each pass begins.
  [[nodiscard]] virtual duration gauge() const { return {}; }

  /// What an operator might do to it between calls.
  virtual void meddle(dice& /*draw*/) {}

  /// When all calls have ended. It must then set no more timers.
  virtual void stop() {}

  /// When all attempts have ended too.
  virtual void check(const pass& through) = 0;
  virtual void check_at_rest() {}

  [[nodiscard]] virtual bool sets_a_deadline() const { return false; }
  [[nodiscard]] virtual bool chooses() const { return false; }
  [[nodiscard]] virtual int values_kept() const { return 0; }

  std::string description;
  seawall::detail::shared_object state;
  seawall::detail::layer layer;
  std::size_t slot = 0;             ///< in the pipeline
  std::vector<const pass*> passes;  ///< in the order that they began

 protected:
  subject(record& all, const char* name) : description(name), all_(all) {}

  template <class Policy>
  void mount(const Policy& policy) {
    state = seawall::detail::policy_access::state(policy);
    layer =
        seawall::detail::layer::of<seawall::detail::layer_of<seawall::detail::state_of<Policy>, answer>>();
  }

  /// Adds an option to the description.
  int noted(const char* name, int value) {
    description.append(" ").append(name).append("=").append(std::to_string(value));
    return value;
  }

  duration noted(const char* name, duration value) {
    return noted(name, static_cast<int>(value / tick)) * tick;
  }
  bool noted(const char* name, bool value) { return noted(name, value ? 1 : 0) != 0; }

  void require(bool holds, std::string_view rule, const pass& through) {
    all_.require(holds, rule, through.of);
  }
  [[nodiscard]] record& all() const { return all_; }

  /// The rules of a policy that lets a call in once, or refuses it with one of `codes`.
  void check_gate(const pass& through, std::initializer_list<errc> codes) {
    require(through.inner.size() <= 1, "a gate lets a call in once", through);
    if (!through.inner.empty()) {
      return require(through.gave.same_as(through.inner[0]->gave), "a gate leaves the result as it is",
                     through);
    }
    const bool refused = std::find(codes.begin(), codes.end(), through.gave.code) != codes.end();
    require(refused || !through.could_go_on(), "a gate refuses with its own code", through);
    require(!through.gave.is_dependencys_failure(), "a refusal counts against nobody", through);
  }

  /// How many of the passes that this policy has let in `match`.
  template <class Match>
  [[nodiscard]] int count_inside(Match match) const {
    int count = 0;
    for (const pass* through : passes) {
      for (const pass* inside : through->inner) count += match(*inside) ? 1 : 0;
    }
    return count;
  }

 private:
  record& all_;
};

}  // namespace simulation::crowd
