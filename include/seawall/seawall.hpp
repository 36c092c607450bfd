// Seawall's core: pipelines and their policies. It needs only the standard library.
//
//     auto quotes = seawall::pipeline_builder("quotes").retry().circuit_breaker().timeout(300ms).build();
//     quote q = quotes.call([&](seawall::context& ctx) { return client.get("ACME", ctx.remaining()); });
#pragma once

#include "seawall/pipeline/awaitable.hpp"
#include "seawall/pipeline/builder.hpp"
#include "seawall/pipeline/callback.hpp"
#include "seawall/version.hpp"
