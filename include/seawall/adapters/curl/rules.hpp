// Which requests may be sent, and which may be sent again.
#pragma once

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

inline bool has_header(const curl_request& request, std::string_view wanted) noexcept {
  for (const auto& [name, value] : request.headers) {
    if (same_name(name, wanted)) return true;
  }
  return false;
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

}  // namespace seawall::detail
