// A registry's configuration from JSON, through nlohmann/json. Link seawall::json. docs/config-file.md
// describes the format.
//
//     const seawall::registry pipelines(seawall::read_json_config("seawall.json"));
//     pipelines.reload(seawall::read_json_config("seawall.json"));
#pragma once

#ifndef __cpp_exceptions
#error "seawall: adapters/json.hpp needs exceptions, so that a bad file does not end the program"
#endif

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <ios>
#include <string>
#include <string_view>
#include <system_error>

#include "seawall/adapters/json/loader.hpp"
#include "seawall/registry.hpp"

namespace seawall {

/// `text` is UTF-8, of at most 1 MiB. Throws `config_error` for the first fault in it, options that are out
/// of range included. What loads and looks wrong is in the result's `warnings()`.
[[nodiscard]] inline configuration parse_json_config(std::string_view text) {
  return detail::json_loader::load(detail::parse_json_document(text));
}

/// Also throws `config_error` if the file cannot be read.
[[nodiscard]] inline configuration read_json_config(const std::filesystem::path& file) {
  std::string text(detail::largest_json_config + 1, '\0');
  std::ifstream in(file, std::ios::binary);
  in.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!in.is_open() || in.bad()) {
    const std::string reason = std::generic_category().message(errno);
    detail::bad_config("", "cannot read " + file.string() + ": " + reason);
  }
  text.resize(static_cast<std::size_t>(in.gcount()));
  return parse_json_config(text);
}

}  // namespace seawall
