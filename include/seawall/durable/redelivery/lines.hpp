// Which held messages to offer before their time. Thread-safe.
//
// A queue does not know a message's key or host. But one breaker, or one rate limiter, gives all whom it
// refuses the same code and the same end. Such messages wait in one line, in their order, and only the first
// is offered. Each that gets through brings two more. So a line costs one offer while its cause lasts, and
// drains as fast as its cause allows.
//
// A line is only a guess, and only in memory. A message in the wrong one, or in none, is offered at its own
// time, which the store has.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iterator>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "seawall/durable/redelivery/table.hpp"

namespace seawall::detail::redelivery {

/// What tells one cause of refusals from another.
struct refusal_cause {
  errc code{};
  std::optional<time_point> ends{};

  static refusal_cause of(rejection why, time_point now) noexcept {
    if (why.retry_after == duration::zero()) return {why.code};
    return {why.code, after(now, why.retry_after)};
  }

  /// The policy read the clock a moment before we did.
  [[nodiscard]] bool resembles(const refusal_cause& other) const noexcept {
    if (code != other.code || ends.has_value() != other.ends.has_value()) return false;
    return !ends || std::chrono::abs(*ends - *other.ends) <= std::chrono::milliseconds(2);
  }
};

class waiting_lines {
 public:
  static constexpr std::size_t max_lines = 1000;
  static constexpr std::size_t max_members = 100'000;

  /// How long `count` offers take at the pace that is affordable for guesses: four a second.
  static constexpr duration paced(std::size_t count) noexcept {
    return static_cast<int>(count) * std::chrono::milliseconds(250);
  }

  [[nodiscard]] std::size_t members() const {
    const std::lock_guard lock(mutex_);
    return count_members();
  }

  /// Takes on messages whose cause is not known, as after a restart.
  void adopt(const std::vector<place>& found) {
    const std::lock_guard lock(mutex_);
    if (lines_.empty() && !found.empty()) lines_.push_back({.waiting = {found.begin(), found.end()}});
  }

  /// The first of each line whose cause may have ended.
  [[nodiscard]] std::vector<place> call_firsts(time_point now) {
    const std::lock_guard lock(mutex_);
    // A cause may end sooner than it says, as when a breaker is reset. That is worth asking for a backlog.
    const auto patience = larger<duration>(paced(lines_.size()), std::chrono::seconds(1));
    std::vector<place> called;
    for (line& each : lines_) {
      const bool ask_early = each.waiting.size() > 1 && until(each.refused_at, now) >= patience;
      if (ask_early || now >= each.cause.ends.value_or(now)) each.call(called);
    }
    drop_empty();
    return called;
  }

  /// A message is not held any more. Adds to `called` those that follow it.
  void leave(place who, std::vector<place>& called) {
    const std::lock_guard lock(mutex_);
    const auto own = std::ranges::find_if(lines_, [&](line& each) { return each.remove(who); });
    if (own == lines_.end()) return;
    own->call(called);
    own->call(called);
    drop_empty();
  }

  void join(place who, const refusal_cause& cause, time_point now) {
    const std::lock_guard lock(mutex_);
    line joining{.cause = cause, .refused_at = now, .waiting = {who}};
    // One that was called speaks for its line. Any other speaks only for itself.
    for (line& each : lines_) {
      if (each.called.erase(who) != 0) {
        joining.absorb(each);
      } else {
        each.waiting.erase(who);
      }
    }
    drop_empty();

    const auto same = std::ranges::find_if(lines_, [&](line& each) { return each.cause.resembles(cause); });
    if (same != lines_.end()) {
      same->absorb(joining);
      same->refused_at = now;
    } else if (lines_.size() < max_lines) {
      lines_.push_back(std::move(joining));
    }
    if (count_members() > max_members) shorten_longest();
  }

 private:
  struct line {
    refusal_cause cause{};
    time_point refused_at{};
    std::set<place> waiting{};
    std::set<place> called{};  ///< made ready, with no result yet

    void call(std::vector<place>& into) {
      if (waiting.empty()) return;
      into.push_back(*waiting.begin());
      called.insert(waiting.extract(waiting.begin()));
    }

    bool remove(place who) { return called.erase(who) + waiting.erase(who) != 0; }

    void absorb(line& other) {
      move_all(other.waiting, waiting);
      move_all(other.called, called);
    }

    static void move_all(std::set<place>& from, std::set<place>& to) {
      if (from.size() > to.size()) from.swap(to);
      to.merge(from);
      from.clear();
    }
  };

  [[nodiscard]] std::size_t count_members() const noexcept {
    std::size_t count = 0;
    for (const line& each : lines_) count += each.waiting.size() + each.called.size();
    return count;
  }

  void drop_empty() {
    lines_.remove_if([](const line& each) { return each.waiting.empty(); });
  }

  void shorten_longest() {
    line& longest = *std::ranges::max_element(lines_, {}, [](line& each) { return each.waiting.size(); });
    longest.waiting.erase(std::prev(longest.waiting.end()));
    drop_empty();
  }

  mutable std::mutex mutex_;
  std::list<line> lines_;  ///< each has a message waiting
};

}  // namespace seawall::detail::redelivery
