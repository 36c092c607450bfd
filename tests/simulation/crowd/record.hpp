// What is recorded of a crowd. Each call is a tree of passes: a pass through one policy holds the passes that
// it made through the next, and the innermost hold the attempts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "seawall/seawall.hpp"
#include "seawall/testing.hpp"
#include "simulation/scenario.hpp"

namespace simulation::crowd {

/// Values that no operation returns. Those that one does are numbered from 1.
inline constexpr int injected_value = -1;
inline constexpr int fallback_value = -2;

struct answer {
  int value;
  verdict means;
  std::shared_ptr<const void> counted{};
};

/// Things that happen at one instant still have an order. By default, it has not come.
struct moment {
  duration at = forever;
  std::size_t order = ~std::size_t{0};

  friend bool operator<(moment a, moment b) { return a.order < b.order; }
};

/// What the policy outside is told, with the value that goes with it, or zero.
struct result : seawall::detail::call_record {
  int value = 0;

  [[nodiscard]] bool is_dependencys_failure() const { return charge().is_failure(); }
  [[nodiscard]] bool may_pass() const { return judgement().may_repeat(); }

  [[nodiscard]] bool same_as(const result& other) const {
    return value == other.value && judged == other.judged && code == other.code;
  }
};

struct call;

struct pass {
  const call* of;
  std::size_t level;  ///< of the policy; one past the last is the operation
  const seawall::context* machine;
  pass* outer;
  moment began;
  duration deadline;
  std::size_t endpoint;
  int attempts_before;
  bool was_cancelled;  ///< when it began
  duration reading;    ///< of the policy's gauge, then
  bool is_choice;      ///< the policy chooses an endpoint

  std::vector<const pass*> inner{};
  moment ended{};
  bool cancelled = false;  ///< by the caller or by a hedge
  result gave{};

  [[nodiscard]] bool could_start() const { return !was_cancelled && began.at < deadline; }
  [[nodiscard]] bool could_go_on() const { return !cancelled && ended.at < deadline; }
  [[nodiscard]] bool ends_near_deadline() const {
    return deadline - ended.at <= std::max((ended.at - began.at) / 10, tick);
  }
  [[nodiscard]] bool runs_at(moment when) const { return began < when && when < ended; }
};

struct attempt_script {
  duration takes{};  ///< zero completes inside the operation
  bool heeds_stop = false;
  verdict means = verdict::success();
  bool thrown = false;
  bool dropped = false;
};

struct attempt {
  const pass* in;
  int value;
  attempt_script script;
  moment stopped{};
  bool unsent = false;  ///< it has ended as `not_sent`
};

struct heard {
  moment when;
  event_kind kind;
  duration length;
  std::size_t slot;
  circuit_state to;
};

struct call {
  std::size_t number = 0;
  seawall::call_options options{};
  std::vector<attempt_script> scripts{};
  duration cancel_at = forever;
  std::optional<event_kind> cancel_on{};  ///< by a listener
  std::optional<std::stop_source> stop{};
  bool abandoned = false;  ///< as by an event loop that shuts down: it is cancelled, and has no outcome

  std::deque<pass> passes{};
  std::deque<attempt> attempts{};
  std::vector<heard> events{};
  int outcomes = 0;
  moment ended{};
  result gave{};

  [[nodiscard]] bool repeatable() const { return options.idempotent || !options.idempotency_key.empty(); }
};

struct breach {
  std::string_view rule;
  const call* by;  ///< or null
};

/// The clock, the calls so far, and the first rule to be broken.
class record {
 public:
  [[nodiscard]] duration now() const { return clock->now().time_since_epoch(); }
  moment stamp() { return {now(), ++stamps_}; }

  void require(bool holds, std::string_view rule, const call* by = nullptr) {
    if (!holds && !broken) broken = breach{rule, by};
  }

  const std::shared_ptr<seawall::manual_clock> clock = std::make_shared<seawall::manual_clock>();
  std::deque<call> calls;
  std::optional<breach> broken;

 private:
  std::size_t stamps_ = 0;
};

}  // namespace simulation::crowd

template <>
struct seawall::result_traits<simulation::crowd::answer> {
  static verdict classify(const simulation::crowd::answer& given) noexcept { return given.means; }
};
