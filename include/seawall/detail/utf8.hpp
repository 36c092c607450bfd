// Reading and shortening text that may be UTF-8.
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

/// The length of the well-formed UTF-8 character that `text` starts with, or zero. NUL counts as none.
inline std::size_t character_length(std::string_view text) noexcept {
  const auto within = [&](std::size_t index, unsigned low, unsigned high) {
    return index < text.size() && static_cast<unsigned char>(text[index]) >= low &&
           static_cast<unsigned char>(text[index]) <= high;
  };
  if (within(0, 0x01, 0x7f)) return 1;
  // After four of the first bytes, some second ones would be too long a form, a surrogate or beyond Unicode.
  const unsigned low = within(0, 0xe0, 0xe0) ? 0xa0 : (within(0, 0xf0, 0xf0) ? 0x90 : 0x80);
  const unsigned high = within(0, 0xed, 0xed) ? 0x9f : (within(0, 0xf4, 0xf4) ? 0x8f : 0xbf);
  if (!within(0, 0xc2, 0xf4) || !within(1, low, high)) return 0;
  if (within(0, 0xc2, 0xdf)) return 2;
  if (!within(2, 0x80, 0xbf)) return 0;
  if (within(0, 0xe0, 0xef)) return 3;
  return within(3, 0x80, 0xbf) ? 4 : 0;
}

/// The code point that `text` starts with. Zero if it starts with no well-formed character.
inline char32_t first_character(std::string_view text) noexcept {
  const std::size_t length = character_length(text);
  if (length == 0) return 0;
  char32_t code = static_cast<unsigned char>(text[0]) & (length == 1 ? 0x7fU : 0x7fU >> length);
  for (const char byte : text.substr(1, length - 1))
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3fU);
  return code;
}

}  // namespace seawall::detail
