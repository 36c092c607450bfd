// Shortening text that may be UTF-8.
#pragma once

#include <cstddef>
#include <string_view>

namespace seawall::detail {

/// At most `most` bytes from the start of `text`, cut between characters.
constexpr std::string_view shortened(std::string_view text, std::size_t most) noexcept {
  if (text.size() <= most) return text;
  const auto continues = [&] { return (static_cast<unsigned char>(text[most]) & 0xc0U) == 0x80U; };
  for (int back = 0; back < 3 && most != 0 && continues(); ++back) --most;
  return text.substr(0, most);
}

}  // namespace seawall::detail
