// From a file or a text to a configuration.
#pragma once

#include <cerrno>
#include <fstream>
#include <system_error>

#include "seawall/adapters/json.hpp"
#include "seawall/adapters/json/loader.hpp"

namespace seawall {

SEAWALL_COLD_SOURCE configuration parse_json_config(std::string_view text,
                                                    const std::vector<policy_config>& own_policies) {
  return detail::json_loader::load(detail::parse_json_document(text), own_policies);
}

SEAWALL_COLD_SOURCE configuration read_json_config(const std::filesystem::path& file,
                                                   const std::vector<policy_config>& own_policies) {
  std::string text(detail::largest_json_config + 1, '\0');
  std::ifstream in(file, std::ios::binary);
  in.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!in.is_open() || in.bad()) {
    const std::string reason = std::generic_category().message(errno);
    detail::bad_config("", "cannot read " + file.string() + ": " + reason);
  }
  text.resize(static_cast<std::size_t>(in.gcount()));
  return parse_json_config(text, own_policies);
}

}  // namespace seawall
