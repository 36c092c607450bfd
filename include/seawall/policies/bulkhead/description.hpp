// A bulkhead in metrics and in a configuration.
#pragma once

#include <array>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/bulkhead/bulkhead.hpp"

namespace seawall::detail {

template <>
struct description<bulkhead_rule> : plain_description<bulkhead> {
  static constexpr std::string_view name = "bulkhead";
  static constexpr std::array<counter, 2> usual{errc::bulkhead_full, event_kind::queued};

  static void keys(auto& key, options& given) {
    key("max_concurrent", given.max_concurrent);
    key("max_queued", given.max_queued);
    key("max_wait", given.max_wait);
  }

  static void gauges(auto& out, const bulkhead_rule& rule) {
    const bulkhead_snapshot seen = rule.snapshot();
    write_load(out, seen, seen.max_concurrent);
  }

  static void show(auto& line, const bulkhead_rule& rule) {
    const auto seen = rule.snapshot();
    line("in_use", seen.in_use);
    line("queued", seen.queued);
    line("max_concurrent", seen.max_concurrent);
  }

  static policy_facts facts(const options& given) {
    return {.key_that_admits_one = given.max_concurrent == 1 ? "max_concurrent" : nullptr};
  }

  static void review(const auto& check, const options& given) {
    if (given.max_wait == duration::max()) return;
    if (given.max_wait != duration::zero()) {
      check.idle_unless(given.max_queued != 0, "max_wait",
                        check.is(given.max_wait) + ", but max_queued is 0, so no call waits");
    } else if (given.max_queued != 0) {
      check.warn("max_wait",
                 "is 0s, so no call waits in spite of max_queued; for no limit, write \"unlimited\"");
    }
  }
};

}  // namespace seawall::detail
