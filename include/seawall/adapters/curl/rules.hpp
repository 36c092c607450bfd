// Which requests may be sent, which may be sent again, and what a transfer's end means.
#pragma once

#include <curl/curl.h>

#include <string>
#include <string_view>

#include "seawall/adapters/curl/messages.hpp"
#include "seawall/core/context.hpp"
#include "seawall/detail/header_text.hpp"
#include "seawall/http.hpp"

namespace seawall::detail {

inline bool is_idempotent(const curl_request& request) noexcept {
  return request.idempotent.value_or(is_idempotent_method(request.method));
}

/// Why the request must not be sent, or empty. Text that has not passed its check is left out.
inline std::string request_problem(const curl_request& request, const context& ctx,
                                   const curl_options& options) {
  const std::string_view key = ctx.idempotency_key();
  if (!is_token(request.method)) return "seawall: the method is not an HTTP token";
  if (!is_field_value(request.url)) return "seawall: the URL has a control character";
  if (request.method == "HEAD" && !request.body.empty()) return "seawall: a HEAD request cannot have a body";
  for (const auto& [name, value] : request.headers) {
    if (!is_token(name)) return "seawall: a header's name is not an HTTP token";
    if (!is_field_value(value)) return "seawall: the header " + name + " has a control character";
    if (!key.empty() && same_name(name, options.key_header)) {
      return "seawall: the call has an idempotency key, and the request has its own " + name;
    }
  }
  if (const char* problem = idempotency_key_problem(key)) return problem;
  // No verdict can stop a timeout or a hedge from repeating an idempotent call.
  if (!is_idempotent(request) && ctx.idempotent() && key.empty()) {
    return "seawall: the pipeline could send this " + request.method +
           " twice; give the call .idempotent = false or an .idempotency_key";
  }
  return {};
}

/// Errors that come of the request or of options, whatever state the server is in.
constexpr bool is_callers_mistake(CURLcode error) noexcept {
  switch (error) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_NOT_BUILT_IN:
    case CURLE_BAD_FUNCTION_ARGUMENT:
    case CURLE_UNKNOWN_OPTION:
    case CURLE_SETOPT_OPTION_SYNTAX:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CIPHER:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CRL_BADFILE: return true;
    default: return false;
  }
}

/// Errors that the same request would meet again.
constexpr bool would_recur(CURLcode error) noexcept {
  return error == CURLE_FILESIZE_EXCEEDED || error == CURLE_TOO_MANY_REDIRECTS ||
         error == CURLE_BAD_CONTENT_ENCODING || error == CURLE_READ_ERROR || is_callers_mistake(error);
}

inline verdict judge(const curl_reply& reply, const curl_request& request, const context& ctx) {
  if (!reply.sent) return is_callers_mistake(reply.error) ? verdict::ignored() : verdict::not_sent();
  if (reply.error == CURLE_ABORTED_BY_CALLBACK) return verdict::ignored();  // stopped on this side
  // A status that tells of a failure stands, whatever became of the body.
  if (reply.error != CURLE_OK && reply.status < 400) {
    return would_recur(reply.error) ? verdict::permanent() : verdict::transient();
  }
  // The answer to a key whose earlier attempt is still running. Asked again, the server replays its result.
  const bool in_flight = reply.status == 409 && ctx.attempt() > 1 && !ctx.idempotency_key().empty();
  return http_verdict(request.method, in_flight ? 503 : reply.status, reply.headers, {.any_method = true});
}

}  // namespace seawall::detail
