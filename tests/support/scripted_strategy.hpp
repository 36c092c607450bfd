// A strategy whose members are functions, so that tests share pipeline types.
#pragma once

#include <functional>
#include <memory>

#include "seawall/strategy.hpp"
#include "support/script.hpp"

namespace seawall::test {

struct scripted_strategy {
  /// Can be neither copied nor moved, as a span or a lock guard cannot.
  struct per_call {
    per_call() { ++alive; }
    per_call(const per_call&) = delete;
    per_call& operator=(const per_call&) = delete;
    ~per_call() { --alive; }

    static inline int alive = 0;
    int befores = 0;
    int afters = 0;
  };

  decision before(per_call& mine, const context& ctx) const { return on_before(++mine.befores, ctx); }
  decision after(per_call& mine, const context& /*ctx*/, outcome<reply>& result) const {
    return on_after(++mine.afters, result);
  }

  // Each is told how often it has been asked in this call, from 1.
  std::function<decision(int, const context&)> on_before = [](int, const context&) {
    return decision::run();
  };
  std::function<decision(int, outcome<reply>&)> on_after = [](int, outcome<reply>&) {
    return decision::finish();
  };
};

}  // namespace seawall::test
