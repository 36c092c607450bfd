// The two ways to call a dependency. They are the only difference between the two services.
#pragma once

#include <functional>

#include "http_client.hpp"

namespace outage {

class timeline;

enum class result { answered, degraded, failed };

/// Many threads may use one at once. What it was made from must outlive it.
using caller = std::function<result()>;

/// One attempt, with a timeout.
caller plain_caller(http_client& client);

/// All five policies, with their decisions told to `log`.
caller seawall_caller(http_client& client, timeline& log);

}  // namespace outage
