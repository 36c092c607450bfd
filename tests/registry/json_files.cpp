// What a good file means, however it has been saved.

#include <cctype>
#include <fstream>
#include <iterator>
#include <tuple>

#include "registry/fixture.hpp"
#include "seawall/adapters/json.hpp"
#include "seawall/registry/duration_text.hpp"

namespace seawall::test {
namespace {

const std::string version_1 = SEAWALL_FIXTURES "/configuration.json";

template <class Options>
const Options& options_in(const policy_config& policy) {
  const detail::policy_entry& entry = detail::policy_entry::of(policy);
  if (entry.kind == nullptr ||
      !entry.kind->is_same_as(*detail::policy_entry::of(policy_config(Options())).kind))
    throw std::logic_error("another kind");
  return *static_cast<const Options*>(entry.options.get());
}

/// Compares fields with the values that they should have.
#define SEAWALL_EXPECT_FIELDS(fields, values) EXPECT_TRUE(std::tuple fields == std::tuple values) << #fields

void expect_outer_policies(const policy_list& all) {
  const auto& cache = options_in<cache_options>(all.at(0));
  SEAWALL_EXPECT_FIELDS((cache.max_entries, cache.ttl, cache.stale_for), (10, 2min, 24h));
  const auto& timeout = options_in<timeout_options>(all.at(1));
  SEAWALL_EXPECT_FIELDS((timeout.limit, timeout.keep_late_value), (1h, true));
  const auto& retry = options_in<retry_options>(all.at(2));
  SEAWALL_EXPECT_FIELDS((retry.max_attempts, retry.max_retry_after.value(), retry.max_elapsed,
                         retry.retry_rejections, retry.retry_nested),
                        (5, 20s, 40s, true, true));
  const auto& hedge = options_in<hedge_options>(all.at(3));
  SEAWALL_EXPECT_FIELDS((hedge.max_attempts, hedge.delay, hedge.percentile.value()), (3, 500us, 0.95));
  EXPECT_TRUE(detail::same_name(detail::policy_entry::of(all.at(3)).budget->used, "budget"));

  const auto& breaker = options_in<circuit_breaker_options>(all.at(4));
  const auto& rate = std::get<failure_rate>(breaker.trip);
  SEAWALL_EXPECT_FIELDS((rate.threshold, std::get<last_calls>(rate.window).count, rate.min_calls.value()),
                        (0.25, 40, 8));
  SEAWALL_EXPECT_FIELDS((breaker.open_for, breaker.half_open_probes, breaker.successes_to_close,
                         breaker.probe_timeout, breaker.observe_only),
                        (3s, 2, 6, 9s, true));
  SEAWALL_EXPECT_FIELDS((breaker.slow.value().slower_than, breaker.slow->threshold,
                         breaker.growth.value().factor, breaker.growth->cap),
                        (700ms, 0.75, 1.5, duration::max()));
  const auto& failover = options_in<failover_options>(all.at(5));
  const duration window =
      std::get<any_duration>(std::get<failure_rate>(failover.circuit_breaker.trip).window);
  SEAWALL_EXPECT_FIELDS((failover.endpoints, failover.round_robin, window, failover.circuit_breaker.open_for),
                        (3, true, 10s, 30s));
}

void expect_inner_policies(const policy_list& all) {
  const auto& throttle = options_in<throttle_options>(all.at(6));
  SEAWALL_EXPECT_FIELDS((throttle.ratio, throttle.window, throttle.free_calls, throttle.min_pass_rate),
                        (1.5, 1min, 11, 0.125));
  const auto& rate = options_in<rate_limit_options>(all.at(7));
  SEAWALL_EXPECT_FIELDS((rate.permits, rate.per, rate.burst, rate.max_wait), (2.5, 100ms, 12, 900ns));
  const auto& limit = options_in<adaptive_limit_options>(all.at(8));
  SEAWALL_EXPECT_FIELDS((limit.initial_limit, limit.min_limit, limit.max_limit, limit.tolerance,
                         limit.max_failure_rate, limit.min_calls),
                        (13, 3, 14, 1.25, 0.5, 15));
  const auto& bulkhead = options_in<bulkhead_options>(all.at(9));
  SEAWALL_EXPECT_FIELDS((bulkhead.max_concurrent, bulkhead.max_queued, bulkhead.max_wait), (16, 17, 18ms));
  const auto& timeout = options_in<adaptive_timeout_options>(all.at(10));
  SEAWALL_EXPECT_FIELDS(
      (timeout.percentile, timeout.margin, timeout.min_limit, timeout.max_limit, timeout.keep_late_value),
      (0.99, 3.0, 19ms, 20s, true));
  const auto& pool = options_in<thread_pool_options>(all.at(11));
  SEAWALL_EXPECT_FIELDS((pool.threads, pool.max_queued), (1, 21));
  const auto& faults = options_in<fault_options>(all.at(12));
  SEAWALL_EXPECT_FIELDS((faults.error_rate, faults.latency_rate, faults.latency, faults.max_latency.value(),
                         faults.seed.value(), faults.enabled),
                        (0.5, 0.25, 22ms, 23ms, ~std::uint64_t{0}, false));
}

void expect_keyed_policies(const policy_list& all) {
  using detail::keyed_options;
  const auto& breakers = options_in<keyed_options<circuit_breaker>>(all.at(0));
  SEAWALL_EXPECT_FIELDS((breakers.table.max_keys, breakers.each.half_open_probes, breakers.each.open_for),
                        (24, 25, 30s));
  EXPECT_EQ(options_in<keyed_options<bulkhead>>(all.at(1)).table.max_keys, 50);
  EXPECT_EQ(options_in<keyed_options<bulkhead>>(all.at(1)).each.max_concurrent, 26);
  EXPECT_EQ(options_in<keyed_options<rate_limiter>>(all.at(2)).each.permits, 27);
  EXPECT_EQ(options_in<keyed_options<adaptive_limiter>>(all.at(3)).each.max_limit, 28);
  EXPECT_EQ(options_in<keyed_options<throttler>>(all.at(4)).each.free_calls, 29);
}

void expect_backoffs(const policy_list& all) {
  const std::vector<backoff> expected{full_jitter(1ms, 1s),
                                      equal_jitter(2ms, 1s),
                                      decorrelated_jitter(3ms, 1s),
                                      proportional_jitter(4ms, 1s, 0.2),
                                      normal_jitter(5ms, 1s),
                                      exponential(6ms, 1s),
                                      linear(7ms, 1s),
                                      constant(1500ms),
                                      retry_options().backoff};
  ASSERT_EQ(all.size(), expected.size());
  for (std::size_t index = 0; index != all.size(); ++index) {
    const auto& retry = options_in<retry_options>(all[index]);
    EXPECT_EQ(retry.max_attempts, 4);
    for (const int number : {1, 3, 500}) {
      const detail::backoff_input input{number, number * 10ms, detail::seeded_stream(1, 1)};
      EXPECT_EQ(detail::backoff_access::wait(retry.backoff, input),
                detail::backoff_access::wait(expected[index], input))
          << index;
    }
  }
}

template <class T>
const T& named(const std::map<std::string, T>& entries, std::string_view name) {
  for (const auto& [key, entry] : entries) {
    if (detail::same_name(key, name)) return entry;
  }
  throw std::logic_error("no such name");
}

void expect_version_1(const configuration& config) {
  expect_outer_policies(named(config.pipelines, "everything"));
  expect_inner_policies(named(config.pipelines, "everything"));
  expect_keyed_policies(named(config.pipelines, "keyed"));
  expect_backoffs(named(config.pipelines, "backoffs"));
  const auto& budget = options_in<retry_budget_options>(named(config.shared, "budget"));
  SEAWALL_EXPECT_FIELDS((budget.ratio, budget.recent_calls, budget.min_per_second), (0.25, 200, 7));
  EXPECT_EQ(options_in<timeout_options>(named(config.pipelines, "plain").at(0)).limit, 250ms);
}

#undef SEAWALL_EXPECT_FIELDS

using json_files = unit;

TEST_F(json_files, version_1_means_what_it_always_has) {
  const configuration config = read_json_config(version_1);
  expect_version_1(config);
  const registry pipelines(config, {.clock = clock});
  pipelines.reload(config);
  EXPECT_EQ(pipelines.list().at(2).policies.at(2).state.at("budget"), "3");
}

TEST_F(json_files, a_byte_order_mark_line_ends_comments_and_letter_case_change_nothing) {
  std::ifstream file(version_1);
  const std::string clean(std::istreambuf_iterator<char>(file), {});
  expect_version_1(parse_json_config("\xef\xbb\xbf" + clean));
  for (const char* line_end : {"\r\n", "\r", " /* a comment */ // another\n"}) {
    std::string text;
    for (const char letter : clean) text += letter == '\n' ? line_end : std::string(1, letter);
    expect_version_1(parse_json_config(text));
  }
  std::string upper = clean;
  bool quoted = false;
  for (char& letter : upper) {
    quoted = quoted != (letter == '"');
    if (quoted) letter = static_cast<char>(std::toupper(letter));
  }
  expect_version_1(parse_json_config(upper));
}

TEST_F(json_files, durations_are_exact) {
  const std::vector<std::pair<const char*, duration>> cases{{"0s", 0s},
                                                            {"250ms", 250ms},
                                                            {"1.5 s", 1500ms},
                                                            {" .25  H ", 15min},
                                                            {"2.s", 2s},
                                                            {"007ns", 7ns},
                                                            {"3\xc2\xb5s", 3us},
                                                            {"0.000000001s", 1ns},
                                                            {"0.1000000000000000000000000d", 8640s},
                                                            {"0.00000000005min", 3ns},
                                                            {"Unlimited", duration::max()},
                                                            {"9223372036.854775807s", duration::max()},
                                                            {"9007199254740993ns", 9007199254740993ns}};
  for (const auto& [text, value] : cases) {
    const detail::parsed_duration parsed = detail::parse_duration(text);
    EXPECT_EQ(parsed.fault, nullptr) << text;
    EXPECT_EQ(parsed.value, value) << text;
  }
  for (const char* text : {"",
                           " ",
                           "s",
                           ".s",
                           "5",
                           "5.",
                           "1..5s",
                           "1.5.5s",
                           "1,5s",
                           "1 000ms",
                           "1m",
                           "1min30s",
                           "1e3ms",
                           "+1s",
                           "-1s",
                           "0.5ns",
                           "9223372036.854775808s",
                           "106752d",
                           "99999999999999999999999ns",
                           "nan s"}) {
    EXPECT_NE(detail::parse_duration(text).fault, nullptr) << text;
  }
}

}  // namespace
}  // namespace seawall::test
