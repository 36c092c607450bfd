// HTTP calls through a pipeline, with libcurl 7.87 or later. CMake target: seawall::curl.
//
//     const seawall::curl_client web;
//     seawall::outcome<seawall::curl_reply> result = web.try_call(quotes, {.url = "https://..."});
//
// An attempt ends at its deadline or on cancellation, and its verdict tells "not sent" from "unknown". A
// request that is not idempotent, such as a POST, is sent at most once, unless the call has an idempotency
// key. A client is thread-safe, and its copies share their connections.
#pragma once

#include <curl/curl.h>

#include <concepts>
#include <memory>
#include <utility>

#include "seawall/adapters/curl/messages.hpp"
#include "seawall/seawall.hpp"

namespace seawall {
namespace detail {

/// Anything that runs operations as a `pipeline` does, for calls that return a `curl_reply`.
template <class P>
concept curl_pipeline = requires(const P& policies, curl_reply (*operation)(context&), call_options options) {
  { policies.try_call(operation, options) } -> std::same_as<outcome<curl_reply>>;
};

}  // namespace detail

class curl_client {
 public:
  curl_client() : curl_client(curl_options()) {}

  explicit curl_client(curl_options options);

  /// Sends `request` through `policies`. The call is idempotent only if both `options` and the request are.
  /// It owns the request and a copy of this client, so the pipeline may have a thread pool or a hedge.
  template <detail::curl_pipeline Pipeline>
  outcome<curl_reply> try_call(const Pipeline& policies, curl_request request,
                               call_options options = {}) const {
    options.idempotent = options.idempotent && detail::is_idempotent(request);
    const auto attempt = [client = *this, owned = std::make_shared<const curl_request>(std::move(request))](
                             const context& ctx) { return client.perform(ctx, *owned); };
    return policies.try_call(attempt, options);
  }

  /// The same, but returns the reply, a failed one too, or throws `rejected_error`.
  template <detail::curl_pipeline Pipeline>
  curl_reply call(const Pipeline& policies, curl_request request, call_options options = {}) const {
    return try_call(policies, std::move(request), std::move(options)).value();
  }

  /// One attempt, inside an operation of your own, which should return the reply or report its verdict. A
  /// request that is not idempotent is refused unless the call says so too, or has an idempotency key.
  [[nodiscard]] curl_reply perform(const context& ctx, const curl_request& request) const;

 private:
  struct state;

  std::shared_ptr<state> state_;
};

}  // namespace seawall

#ifndef SEAWALL_SEPARATE_CURL
#include "seawall/adapters/curl.ipp"
#endif
