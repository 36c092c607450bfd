// A thread pool in metrics and in a configuration.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "seawall/engine/description.hpp"
#include "seawall/policies/thread_pool/thread_pool.hpp"

namespace seawall::detail {

template <>
struct description<pool_rule> : plain_description<thread_pool> {
  static constexpr std::string_view name = "thread_pool";
  static constexpr std::array<counter, 1> usual{errc::bulkhead_full};

  static void keys(auto& key, options& given) {
    key("threads", given.threads);
    key("max_queued", given.max_queued);
  }

  static void gauges(auto& out, const pool_rule& rule) {
    const thread_pool_snapshot seen = rule.snapshot();
    write_load(out, seen, seen.threads);
  }

  static void show(auto& line, const pool_rule& rule) {
    const auto seen = rule.snapshot();
    line("in_use", seen.in_use);
    line("queued", seen.queued);
    line("threads", seen.threads);
  }

  static policy_facts facts(const options& given) {
    return {.key_that_admits_one = given.threads == 1 ? "threads" : nullptr};
  }

  static std::string objection(const options& /*given*/, const auto& code) {
    return code.thread_pool
               ? ""
               : "would let operations outlive their calls; the code must ask for {.thread_pool = true}";
  }
};

}  // namespace seawall::detail
