// What is wrong with a configuration, and where; and how the names in one are compared.
#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include "seawall/detail/exceptions.hpp"
#include "seawall/detail/header_text.hpp"
#include "seawall/detail/utf8.hpp"

namespace seawall {
namespace detail {

/// Text from a file is bound for a log. This is one short line of UTF-8, with `\xNN` for each stray byte.
SEAWALL_COLD std::string one_line(std::string_view text) {
  std::string line;
  while (!text.empty() && line.size() < 600) {
    const auto byte = static_cast<unsigned char>(text.front());
    const std::size_t length = character_length(text);
    if (byte < ' ' || byte == 0x7f) {
      line += '?';
    } else if (length == 0) {
      constexpr std::string_view digits = "0123456789ABCDEF";
      line.append("\\x").append({digits[byte / 16U], digits[byte % 16U]});
    } else {
      line += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text.empty() ? line : line + "...";
}

}  // namespace detail

/// `what()` is one line: "seawall: pipelines.quotes[1].retry.max_attempts is 0; allowed: 1 or more".
class config_error : public std::invalid_argument {
 public:
  config_error(std::string_view path, std::string_view problem)
      : std::invalid_argument(std::string(prefix) + detail::one_line(path) + (path.empty() ? "" : " ") +
                              detail::one_line(problem)),
        path_size_(detail::one_line(path).size()) {}

  /// Empty if the fault is not at a key, as with bad syntax.
  [[nodiscard]] std::string_view path() const noexcept { return {what() + prefix.size(), path_size_}; }

  [[nodiscard]] std::string_view problem() const noexcept {
    return what() + prefix.size() + path_size_ + (path_size_ == 0 ? 0 : 1);
  }

 private:
  static constexpr std::string_view prefix = "seawall: ";

  std::size_t path_size_;
};

/// A setting that is allowed, and yet has no effect or can hardly be meant.
struct config_warning {
  std::string path{};     ///< "shared.backend.retry_budget.ratio"
  std::string problem{};  ///< "is 20 retries for each call, or 2000%; for 20%, write 0.2"
};

/// One line, in the form of `config_error::what()`.
[[nodiscard]] inline std::string to_string(const config_warning& warning) {
  return "seawall: " + warning.path + ' ' + warning.problem;
}

namespace detail {

[[noreturn]] SEAWALL_COLD void bad_config(std::string_view path, std::string_view problem) {
  raise(config_error(path, problem));
}

/// A policy has refused its options with "seawall: kind.field is ...", or a user's in other words, and stands
/// at `path`.
[[noreturn]] SEAWALL_COLD void bad_option_at(std::string path, std::string_view kind,
                                             std::string_view message) {
  if (!message.starts_with("seawall: ")) bad_config(path, std::string("is refused: ").append(message));
  message.remove_prefix(message.find(' ') + 1);
  const std::size_t end = std::min(message.find(" is "), message.size());
  std::string_view field = message.substr(0, end);
  if (field.starts_with(kind)) field.remove_prefix(std::min(kind.size() + 1, field.size()));
  if (!field.empty()) path += '.';
  const std::size_t inner = field.find(" (");  // "trip (consecutive_failures)" is a key inside a key
  path += field.substr(0, inner);
  if (inner != std::string_view::npos)
    path.append(".").append(field.substr(inner + 2, field.size() - inner - 3));
  bad_config(path, message.substr(std::min(end + 1, message.size())));
}

/// Runs `body`, which makes or checks a `kind`, and gives a bad option its place.
template <class Body>
void locating_bad_options(const std::string& path, std::string_view kind, Body body) {
  const std::exception_ptr error = exception_from(body);
  if (!error) return;
  const auto locate = [&](const std::invalid_argument& bad) -> bool {
    bad_option_at(path, kind, bad.what());
  };
  visit_exception<std::invalid_argument>(error, locate, false);
  std::rethrow_exception(error);
}

/// Ignores the case of ASCII letters, in any locale.
struct name_order {
  using is_transparent = void;

  bool operator()(std::string_view left, std::string_view right) const noexcept {
    return std::lexicographical_compare(left.begin(), left.end(), right.begin(), right.end(),
                                        [](char a, char b) { return to_lower(a) < to_lower(b); });
  }
};

template <class T>
using by_name = std::map<std::string, T, name_order>;

}  // namespace detail
}  // namespace seawall
