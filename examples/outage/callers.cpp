#include "callers.hpp"

#include <chrono>

#include <seawall/seawall.hpp>

#include "scenario.hpp"
#include "timeline.hpp"

using namespace std::chrono_literals;

namespace outage {
namespace {

seawall::verdict judge(const reply& response) {
  if (!response.connected) return seawall::verdict::not_sent();
  return response.status == 200 ? seawall::verdict::success() : seawall::verdict::transient();
}

// A real service would look up the last quote that it saw.
reply stale_quote() {
  return {.status = 200};
}

}  // namespace

caller plain_caller(http_client& client) {
  return [&client] { return client.get(call_limit).status == 200 ? result::answered : result::failed; };
}

caller seawall_caller(http_client& client, timeline& log) {
  const auto quotes = seawall::pipeline_builder("quotes")
                          .fallback(stale_quote)
                          .timeout(call_limit)
                          .retry({.max_attempts = 3, .backoff = seawall::full_jitter(10ms, 50ms)})
                          .circuit_breaker({.trip = seawall::failure_rate{.threshold = 0.6,
                                                                          .window = seawall::last_calls{20}},
                                            .open_for = 1s})
                          .bulkhead({.max_concurrent = bulkhead_size})
                          .timeout(attempt_limit)
                          .classify(judge)
                          .on_event([&log](const seawall::event& event) { log.record(event); })
                          .build();

  return [quotes, &client] {
    const seawall::outcome<reply> quote = quotes.try_call(
        [&](seawall::context& ctx) { return client.get(std::chrono::milliseconds(ctx.timeout_ms())); });
    if (!quote.ok()) return result::failed;
    return quote.from_fallback() ? result::degraded : result::answered;
  };
}

}  // namespace outage
