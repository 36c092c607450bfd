// A registry's configuration from JSON, through nlohmann/json. Link seawall::json. docs/config-file.md
// describes the format.
//
//     const seawall::registry pipelines(seawall::read_json_config("seawall.json"));
//     pipelines.reload(seawall::read_json_config("seawall.json"));
#pragma once

#ifndef __cpp_exceptions
#error "seawall: adapters/json.hpp needs exceptions, so that a bad file does not end the program"
#endif

#include <filesystem>
#include <ios>
#include <string>
#include <string_view>

#include "seawall/registry.hpp"

namespace seawall {

/// `text` is UTF-8, of at most 1 MiB. Throws `config_error` for the first fault in it, options that are out
/// of range included. What loads and looks wrong is in the result's `warnings()`.
///
/// The file may also name each of `own_policies`, such as `policy_config::custom<P>(options)`. Its keys then
/// change those options.
[[nodiscard]] configuration parse_json_config(std::string_view text,
                                              const std::vector<policy_config>& own_policies = {});

/// Also throws `config_error` if the file cannot be read.
[[nodiscard]] configuration read_json_config(const std::filesystem::path& file,
                                             const std::vector<policy_config>& own_policies = {});

}  // namespace seawall

#ifndef SEAWALL_SEPARATE_JSON
#include "seawall/adapters/json/json.ipp"
#endif
