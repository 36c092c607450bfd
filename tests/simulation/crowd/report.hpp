// A crowd's record as text. Times are in ticks.
#pragma once

#include <ostream>
#include <sstream>
#include <string>

#include "simulation/crowd/stack.hpp"

namespace simulation::crowd {

inline std::string ticks_in(duration time) {
  return time == forever ? "never" : seawall::detail::to_text(static_cast<double>(time.count()) / 1e6).data();
}

inline void print(std::ostream& out, const result& gave) {
  out << to_string(gave.judged) << " value=" << gave.value << " attempts=" << gave.attempts;
  if (gave.is_rejection()) out << ' ' << to_string(gave.code);
  out << (gave.exception ? " exception" : "") << (gave.maybe_applied ? " maybe_applied" : "")
      << (gave.from_fallback ? " from_fallback" : "") << (gave.from_cache ? " from_cache" : "")
      << (gave.stale ? " stale" : "") << " retry_after=" << ticks_in(gave.retry_after) << '\n';
}

/// What the caller and a listener saw.
inline void print_outside(std::ostream& out, const call& made) {
  const seawall::call_options& options = made.options;
  out << "call " << made.number << ": key=" << options.key.substr(0, 8) << " cache_key=" << options.cache_key
      << " priority=" << to_string(options.priority) << " idempotent=" << options.idempotent
      << " repeatable=" << made.repeatable() << " cancelled at " << ticks_in(made.cancel_at) << "\n  events:";
  for (const heard& happened : made.events) {
    out << ' ' << to_string(happened.kind) << '(' << ticks_in(happened.length) << ")@"
        << ticks_in(happened.when.at);
  }
  out << "\n  ended at " << ticks_in(made.ended.at) << ": ";
  print(out, made.gave);
}

inline void print(std::ostream& out, const stack& policies, const pass& through) {
  const std::string name = through.level < policies.subjects.size()
                               ? policies.subjects[through.level]->description
                               : std::string("operation");
  out << std::string(2 * through.level + 2, ' ') << name.substr(0, name.find(' ')) << ' '
      << ticks_in(through.began.at) << " to " << ticks_in(through.ended.at)
      << " deadline=" << ticks_in(through.deadline) << " endpoint=" << through.endpoint
      << (through.cancelled ? " cancelled: " : ": ");
  print(out, through.gave);
  for (const pass* inside : through.inner) print(out, policies, *inside);
}

inline std::string describe(const breach& broken, const stack& policies) {
  std::ostringstream out;
  out << "This does not hold: " << broken.rule << '\n';
  for (const auto& each : policies.subjects) out << each->description << '\n';
  if (broken.by == nullptr) return out.str();
  print_outside(out, *broken.by);
  if (!broken.by->passes.empty()) print(out, policies, broken.by->passes.front());
  return out.str();
}

}  // namespace simulation::crowd
