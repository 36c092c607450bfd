#include "timeline.hpp"

#include <chrono>
#include <cstdio>

#include <seawall/adapters/fmt.hpp>

using namespace std::chrono_literals;

namespace outage {
namespace {

std::string cause(const seawall::event& event) {
  return event.code ? fmt::to_string(*event.code) : fmt::to_string(event.verdict);
}

}  // namespace

void timeline::begin_phase(const phase& next) {
  const std::lock_guard lock(mutex_);
  shown_.clear();
  fmt::print("\n");
  print("quotes", next.description);
}

void timeline::record(const seawall::event& event) {
  using kind = seawall::event_kind;
  const std::lock_guard lock(mutex_);
  switch (event.kind) {
    case kind::retry_scheduled:
      ++totals_.retries;
      print_first("retry", fmt::format("attempt {} failed ({}); the next is in {:.1f} ms", event.attempt,
                                       cause(event), fractional_ms(event.duration).count()));
      break;
    case kind::timed_out:
      ++totals_.timeouts;
      print_first("timeout", fmt::format("no reply within {} ms", event.duration / 1ms));
      break;
    case kind::rejected:
      if (event.code == seawall::errc::bulkhead_full) {
        ++totals_.bulkhead_refusals;
        print_first("bulkhead", "full: refused a call, to keep the other workers free");
      } else if (event.code == seawall::errc::circuit_open) {
        ++totals_.breaker_refusals;
      }
      break;
    case kind::fallback_used:
      ++totals_.fallbacks;
      print_first("fallback", fmt::format("served a stale quote ({})", cause(event)));
      break;
    case kind::circuit_changed: record_transition(event.transition); break;
    case kind::call_succeeded:
    case kind::call_failed: ++totals_.calls; break;
    default: break;
  }
}

void timeline::summarize() {
  const std::lock_guard lock(mutex_);
  std::string text = fmt::format("calls {}", totals_.calls - summarized_.calls);
  const auto add = [&](std::string_view name, int decisions::* field) {
    const int count = totals_.*field - summarized_.*field;
    if (count != 0) text += fmt::format(", {} {}", name, count);
  };
  add("retries", &decisions::retries);
  add("timeouts", &decisions::timeouts);
  add("bulkhead full", &decisions::bulkhead_refusals);
  add("circuit open", &decisions::breaker_refusals);
  add("fallbacks", &decisions::fallbacks);
  print("", fmt::format("[last second: {}]", text));
  summarized_ = totals_;
}

decisions timeline::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

void timeline::record_transition(seawall::circuit_transition change) {
  const auto tell = [&](int& count, std::string_view meaning) {
    ++count;
    print("breaker", fmt::format("{}: {}", change, meaning));
  };
  if (change.to == seawall::circuit_state::half_open) {
    tell(totals_.probes, "sending one probe");
  } else if (change.to == seawall::circuit_state::closed) {
    tell(totals_.closings, "the probe succeeded, so calls go through again");
  } else if (change.from == seawall::circuit_state::closed) {
    tell(totals_.openings, "too many failures, so calls stop going out");
  } else {
    print("breaker", fmt::format("{}: the probe failed", change));
  }
}

void timeline::print_first(std::string_view topic, std::string_view text) {
  if (shown_.emplace(topic).second) print(topic, text);
}

void timeline::print(std::string_view topic, std::string_view text) const {
  const std::chrono::duration<double> elapsed = clock::now() - start_;
  fmt::print("{:6.2f} s  {:<9} {}\n", elapsed.count(), topic, text);
  std::fflush(stdout);
}

}  // namespace outage
