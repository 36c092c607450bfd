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
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "seawall/adapters/curl/messages.hpp"
#include "seawall/adapters/curl/rules.hpp"
#include "seawall/adapters/curl/sessions.hpp"
#include "seawall/adapters/curl/transfer.hpp"
#include "seawall/detail/check.hpp"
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

  explicit curl_client(curl_options options) {
    detail::check_at_least<std::size_t>("curl.max_body_bytes", options.max_body_bytes, 1);
    detail::check_between("curl.max_idle", options.max_idle, 0, 10'000);
    if (!detail::is_token(options.key_header)) {
      detail::bad_option("curl.key_header", "not a header's name", "an HTTP token");
    }
    state_ = std::make_shared<state>(std::move(options));
  }

  /// Sends `request` through `policies`. The call is idempotent only if both `options` and the request are.
  /// It owns the request and a copy of this client, so the pipeline may have a thread pool or a hedge.
  template <detail::curl_pipeline Pipeline>
  outcome<curl_reply> try_call(const Pipeline& policies, curl_request request,
                               call_options options = {}) const {
    options.idempotent = options.idempotent && detail::is_idempotent(request);
    const bound_request attempt{state_, std::make_shared<const curl_request>(std::move(request))};
    return policies.try_call(attempt, options);
  }

  /// The same, but returns the reply, a failed one too, or throws `rejected_error`.
  template <detail::curl_pipeline Pipeline>
  curl_reply call(const Pipeline& policies, curl_request request, call_options options = {}) const {
    return try_call(policies, std::move(request), std::move(options)).value();
  }

  /// One attempt, inside an operation of your own, which should return the reply or report its verdict. A
  /// request that is not idempotent is refused unless the call says so too, or has an idempotency key.
  [[nodiscard]] curl_reply perform(const context& ctx, const curl_request& request) const {
    return state_->perform(ctx, request);
  }

 private:
  struct state {
    explicit state(curl_options given)
        : options(std::move(given)), sessions(static_cast<std::size_t>(options.max_idle)) {}

    curl_reply perform(const context& ctx, const curl_request& request) {
      curl_reply reply = transfer(ctx, request);
      reply.repeats_key = ctx.attempt() > 1 && !ctx.idempotency_key().empty();
      reply.has_key = !ctx.idempotency_key().empty() || detail::has_header(request, options.key_header);
      return reply;
    }

    curl_reply transfer(const context& ctx, const curl_request& request) {
      std::string problem = detail::request_problem(request, ctx, options);
      if (!problem.empty()) return {.error = CURLE_BAD_FUNCTION_ARGUMENT, .error_text = std::move(problem)};
      detail::curl_sessions::session session = sessions.take(detail::origin_of(request.url));
      if (session.easy() == nullptr || session.multi() == nullptr) {
        return {.error = CURLE_FAILED_INIT, .error_text = "seawall: libcurl made no handle"};
      }
      auto [reply, connections] = detail::curl_transfer(session, request, options, ctx).run();
      sessions.give_back(std::move(session), connections);
      return std::move(reply);
    }

    const curl_options options;
    detail::curl_sessions sessions;
  };

  struct bound_request {
    curl_reply operator()(const context& ctx) const { return client->perform(ctx, *request); }

    std::shared_ptr<state> client;
    std::shared_ptr<const curl_request> request;
  };

  std::shared_ptr<state> state_;
};

}  // namespace seawall
