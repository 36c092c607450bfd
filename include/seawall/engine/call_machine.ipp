// The machine's loop, and the ends of an attempt.
#pragma once

#include <optional>

#include "seawall/engine/call_machine.hpp"
#include "seawall/engine/call_steps.hpp"

namespace seawall::detail {

SEAWALL_SOURCE action call_machine::attempt_ended(const std::exception_ptr& error) {
  if (error) {
    attempt_threw(*this, error);
  } else if (scope().reported) {
    end_attempt(*this, *scope().reported);
  } else {
    end_attempt_with_value();
  }
  return go_outward();
}

SEAWALL_SOURCE action call_machine::attempt_dropped() {
  const std::optional<verdict> reported = scope().reported;
  end_attempt(*this, reported && !reported->is_success() ? *reported : verdict::transient(), errc::dropped);
  return go_outward();
}

SEAWALL_COLD_SOURCE action call_machine::obey(users_answer& answer) {
  const bool is_leaving = answer.when == users_answer::given::on_the_way_out;
  if (is_leaving) --depth_;
  if (answer.threw) callers_code_threw(answer.thrown.take());
  const step next = answer.threw ? step::outward : here().obey(*this, answer);
  if (is_leaving && next != step::outward) is_repeating = true;
  return follow(next);
}

SEAWALL_SOURCE void call_machine::end_attempt_with_value() {
  verdict judged = verdict::success();
  const std::exception_ptr mistake = exception_from([&] { judged = classify(); });
  mistake ? classifier_threw(*this, mistake) : end_attempt(*this, judged);
}

SEAWALL_SOURCE action call_machine::follow(step next) {
  const std::size_t count = parts_.plan.count;
  while (next != step::wait) {
    if (next == step::outward) {
      if (depth_ == parts_.floor) return action::finish;
      --depth_;
      next = here().leave(*this);
      if (next != step::outward) is_repeating = true;
    } else if (depth_ != count && ++depth_ != count) {  // there is another layer inside
      next = here().enter(*this);
    } else if (may_attempt(*this)) {
      count_attempt(*this);
      if (!attempt_is_timed) time_attempt(*this);
      return action::attempt;
    } else {
      next = step::outward;
    }
  }
  return action::wait;
}

}  // namespace seawall::detail
