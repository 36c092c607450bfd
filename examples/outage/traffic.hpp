// A service under open-loop load: requests arrive on schedule however slow it is, and wait in one queue for
// its worker threads. Every other request needs the quotes server; the rest need the catalog.
#pragma once

#include "callers.hpp"
#include "scenario.hpp"

namespace outage {

/// How the requests that needed one dependency ended.
struct tally {
  int answered = 0;
  int degraded = 0;
  int failed = 0;
  fractional_ms p99{};  ///< of all of them, from arrival, so queueing counts
  fractional_ms slowest{};
};

struct served {
  tally quotes;
  tally catalog;
};

/// Returns when every request that arrives during the script has ended.
served serve_traffic(clock::time_point start, const caller& quotes, const caller& catalog);

}  // namespace outage
